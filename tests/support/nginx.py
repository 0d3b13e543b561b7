"""Real nginx, as a TLS proxy on this machine's loopback address."""

import socket
import subprocess

from tests.support import needs
from tests.support.servers import Server

CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  ssl_certificate certificate.pem; ssl_certificate_key key.pem;
  map $uri $prefix {{ {prefixes} }}
  proxy_set_header Host $http_host;
  proxy_set_header X-Forwarded-For $remote_addr;
  proxy_set_header X-Forwarded-Proto https;
  proxy_set_header X-Forwarded-Prefix $prefix;
  server {{
    listen 127.0.0.1:{port} ssl;
    {locations}
  }}
  server {{
    listen 127.0.0.1:{port} ssl; server_name localhost;
    location / {{ proxy_pass {provider}; }}
  }}
}}
"""


class Nginx(Server):
    """Serves the registry as 127.0.0.1 and the provider as localhost, which is another site."""

    def __init__(self):
        self.program = needs.program("/usr/sbin/nginx")
        super().__init__()
        self.url, self.issuer = (
            f"https://{host}:{self.port}" for host in ("127.0.0.1", "localhost")
        )
        self.env = {"SSL_CERT_FILE": str(self.folder / "certificate.pem"), "NO_PROXY": "*"}
        request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem"
        names = "-subj /CN=tests -addext subjectAltName=DNS:localhost,IP:127.0.0.1"
        command = [needs.program("openssl"), *request.split(), *names.split()]
        subprocess.run(command, cwd=self.folder, capture_output=True, check=True)

    def to(self, locations, provider, *, announced=()):
        """X-Forwarded-Prefix is sent only under the `announced` sub-paths."""
        prefixes = " ".join(f"~^{each}/ {each};" for each in announced)
        config = CONFIG.format(
            port=self.port, locations=locations, provider=provider.url, prefixes=prefixes
        )
        (self.folder / "nginx.conf").write_text(config)
        return self

    def spawn(self, **streams):
        options = ["-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        return subprocess.Popen([self.program, *options], **streams)

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
