"""List the system packages that bring the programs which skills commonly need."""

# Each row has programs, their Debian package, and the package's name where it differs.
PACKAGES: tuple[tuple[str, str, dict[str, str]], ...] = (
    ("soffice libreoffice", "libreoffice", {"pacman": "libreoffice-fresh"}),
    (
        "pdftoppm pdftotext pdfimages pdfinfo pdftocairo pdfunite pdfseparate pdffonts pdftohtml",
        "poppler-utils",
        {"pacman": "poppler", "zypper": "poppler-tools"},
    ),
    (
        "java javac jar",
        "default-jdk",
        {"dnf": "java-devel", "zypper": "java-devel", "pacman": "jdk-openjdk", "apk": "openjdk21"},
    ),
    (
        "convert magick identify montage",
        "imagemagick",
        dict.fromkeys(("dnf", "zypper"), "ImageMagick"),
    ),
    ("tesseract", "tesseract-ocr", {"dnf": "tesseract", "pacman": "tesseract"}),
    ("ffmpeg ffprobe", "ffmpeg", {"dnf": "ffmpeg-free"}),
    ("pandoc", "pandoc", dict.fromkeys(("pacman", "apk"), "pandoc-cli")),
    ("sqlite3", "sqlite3", dict.fromkeys(("dnf", "pacman", "apk"), "sqlite")),
    ("gh", "gh", dict.fromkeys(("pacman", "apk"), "github-cli")),
    ("go", "golang-go", {"dnf": "golang", "pacman": "go", "zypper": "go", "apk": "go"}),
    ("R Rscript", "r-base", {"dnf": "R", "pacman": "r", "zypper": "R-base", "apk": "R"}),
    ("g++", "g++", {"dnf": "gcc-c++", "zypper": "gcc-c++", "pacman": "gcc"}),
    ("chromium chromium-browser", "chromium", {}),
    ("node", "nodejs", {}),
    ("npm npx", "npm", {}),
    ("rg", "ripgrep", {}),
    ("gs", "ghostscript", {}),
    ("dot", "graphviz", {}),
    ("mvn", "maven", {}),
    *(
        (name, name, {})
        for name in ("curl", "gcc", "git", "jq", "make", "qpdf", "ruby", "unzip", "wget", "zip")
    ),
)
