"""List the words that look like the name of a package or a program, but are not a need."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The shell's own words, what every Linux system has, and the system's package managers.
BASE_COMMANDS = _words("""
    alias bg break builtin case cd compgen complete continue declare dirs disown done echo esac
    eval exit export false fg fi for function getopts hash history jobs kill let local mapfile
    popd printf pushd pwd read readarray readonly return select set shift shopt source test trap
    deactivate true type typeset ulimit umask unalias unset wait
    arch base32 base64 basename cat chgrp chmod chown chroot cksum comm cp csplit cut date dd df
    dir dirname du expand expr fmt fold groups head hostname id install join link ln logname ls
    md5sum mkdir mkfifo mktemp mv nl nproc numfmt od paste printenv readlink realpath rev rm rmdir
    seq sha1sum sha256sum sha512sum shred shuf sleep sort split stat stdbuf stty sum sync tac tail
    tee touch tr truncate tty uname uniq unlink wc whoami yes
    awk bash clear cmp dash diff egrep fgrep find getopt grep gunzip gzip more mount sed sh su tar
    tput umount zcat
    apk apt apt-get brew choco dnf dpkg pacman scoop snap winget yum zypper
""")
# Commands of macOS, Windows and desktops, which scripts use there and no sandbox can have.
FOREIGN_COMMANDS = _words("""
    cmd defaults explorer gsed gtimeout iex irm open osascript pbcopy pbpaste powershell start
    taskkill tasklist where wsl xattr xcode-select xcrun xdg-open
""")
# Node's `module.builtinModules`. Newer ones can be imported only as `node:NAME`.
NODE_MODULES = _words("""
    assert async_hooks buffer child_process cluster console constants crypto dgram
    diagnostics_channel dns domain events fs http http2 https inspector module net os path
    perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls
    trace_events tty url util v8 vm wasi worker_threads zlib
""")
# Words at which a command has turned into a sentence.
PROSE = _words("""
    a after again all also an and any are as at automatically because before but by can command
    commands could dependencies deps did does each etc except fail failed fails first from
    globally has here if in inside instead into is it its load locally manually may must needed
    needs no not now of on once only or output required requirements run runs see should skip so
    step succeeds that the then these this to try until use uses using via was when which will
    with without works would you your
""")
# What projects call their own modules. Strangers hold many of these names in the registries.
PROJECT_MODULES = _words("""
    activities adapters api app application apps assets auth backend base bin cli client commands
    common components conf config configs conftest constants controllers core data database db
    domain entities example examples exceptions factories fixtures frontend handlers helper
    helpers hooks infrastructure interfaces lib libs main middleware model models module modules
    pages plugins project repositories routers routes schemas script scripts server service
    services settings shared src tasks test tests tools types util utilities utils views workers
    workflows
""")

_PLACEHOLDER = re.compile(
    r"@?(?:my|your|our|some|example|sample|acme)[-_/].*"
    r"|@?(?:my|your)-?(?:app|package|pkg|module|project|lib|library|org|company|tool|cli|script"
    r"|service|agent|plugin|command)\w*(?:[-/].*)?"
    r"|@(?:org|scope|company|repo|workspace|app|src|components|lib|utils|shared)/.*"
    r"|(?:new-|old-|other-|another-)?(?:package|pkg|module|library|lib|tool|dependency|plugin)"
    r"(?:s|[-_]?name|[-_]?[\dabxy])?"
    r"|foo|bar|baz|name|xxx|xyz|[xyz]|[\d.-]+",
    re.IGNORECASE,
)


def is_placeholder(name: str) -> bool:
    """Return whether `name` stands for something of the reader's own, as `my-app` does."""
    return bool(_PLACEHOLDER.fullmatch(name))
