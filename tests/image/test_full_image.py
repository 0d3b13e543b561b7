"""The full image does real jobs as skillkit runs it: read-only, offline, as an unknown user."""

import asyncio
import os
import shutil

import pytest
from openpyxl import load_workbook
from PIL import Image

from skillkit.sandbox import SandboxSpec, open_sandbox
from tests.image.build import full_image
from tests.sandbox.commands import run
from tests.support.containers import isolation_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]  # The first test waits for the build.

STRANGER = 54321


@pytest.fixture(scope="module")
def image():
    isolation_for("podman")
    return full_image()


@pytest.fixture(autouse=True)
def unknown_user(tmp_path, tmp_path_factory, monkeypatch):
    """Run as docker does: with an id that the image's /etc/passwd does not have."""
    wrapper = tmp_path_factory.mktemp("bin") / "podman"
    wrapper.write_text(
        '#!/bin/sh\n[ "$1" = run ] && shift && set -- run --passwd=false "$@"\n'
        f'exec {shutil.which("podman")} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
    if os.getuid() == 0:
        os.chown(tmp_path, STRANGER, STRANGER)
        monkeypatch.setattr(os, "getuid", lambda: STRANGER)
        monkeypatch.setattr(os, "getgid", lambda: STRANGER)


@pytest.fixture
def shell(image, tmp_path):
    """Run a script in a new container whose workspace is `tmp_path`, and return its output."""

    async def shell(script):
        spec = SandboxSpec(workspace=tmp_path, image=image)
        async with open_sandbox(spec, backend="podman") as sandbox:
            done = await run(sandbox, f"set -eo pipefail\n{script}")
        assert done.exit_code == 0, done
        return done.stdout

    return lambda script: asyncio.run(shell(script))


def test_libreoffice_recalculates_a_workbook(shell, tmp_path):
    shell("""
        python3 -c 'import pandas
pandas.DataFrame({"n": [20, 22, "=SUM(A2:A3)"]}).to_excel("a.xlsx", index=False, engine="openpyxl")'
        soffice --headless --convert-to xlsx --outdir done a.xlsx
    """)
    assert load_workbook(tmp_path / "done/a.xlsx", data_only=True).active["A4"].value == 42


def test_slides_made_with_node_become_images(shell, tmp_path):
    (tmp_path / "slides.js").write_text("""
        const deck = new (require("pptxgenjs"))();
        const slide = deck.addSlide();
        slide.background = { color: "0000FF" };
        slide.addText("Revenue 收入", { x: 1, y: 1, fontFace: "Calibri" });
        deck.writeFile({ fileName: "deck.pptx" });
    """)
    printed = shell("""
        node slides.js
        markitdown deck.pptx
        soffice --headless --convert-to pdf deck.pptx
        pdffonts deck.pdf
        pdftoppm -png -singlefile -r 30 deck.pdf slide
    """)
    assert "Revenue 收入" in printed
    assert "Carlito" in printed
    assert "WenQuanYi" in printed
    with Image.open(tmp_path / "slide.png") as slide:
        assert slide.getpixel((5, 5)) == (0, 0, 255)


def test_a_word_document_goes_through_pandoc_and_to_pdf(shell, tmp_path):
    (tmp_path / "letter.js").write_text("""
        const { Document, Packer, Paragraph } = require("docx");
        const letter = new Document({ sections: [{ children: [new Paragraph("Dear Zoë")] }] });
        Packer.toBuffer(letter).then((data) => require("fs").writeFileSync("letter.docx", data));
    """)
    printed = shell("""
        node letter.js
        pandoc letter.docx --to markdown | pandoc --output copy.docx
        soffice --headless --convert-to pdf copy.docx >&2
        python3 -c 'import pdfplumber; print(pdfplumber.open("copy.pdf").pages[0].extract_text())'
    """)
    assert printed == "Dear Zoë\n"


def test_playwright_takes_a_screenshot(shell, tmp_path):
    (tmp_path / "page.html").write_text('<body style="background: red">')
    shell('playwright screenshot "file://$PWD/page.html" page.png')
    with Image.open(tmp_path / "page.png") as page:
        assert page.getpixel((5, 5))[:3] == (255, 0, 0)


def test_the_command_line_tools_work(shell):
    printed = shell("""
        cd "$(mktemp -d)"
        echo '{"name": "needle"}' > package.json
        git init --quiet && git add . && git commit --quiet --message Start
        git log --format=%s
        rg --files-with-matches needle .
        curl --silent "file://$PWD/package.json" | jq --raw-output .name
        npm pkg get name
    """)
    assert printed.split() == ["Start", "./package.json", "needle", '"needle"']


def test_a_login_shell_has_the_same_python(shell):
    modules = "docx, imageio, matplotlib.pyplot, pdf2image, pptx, pypdf, reportlab, scipy, yaml"
    printed = shell(f"""
        bash --login -c 'python3 -c "import {modules}"; command -v python3 pip'
        command -v python3 pip
    """)
    assert printed.split() == ["/opt/venv/bin/python3", "/opt/venv/bin/pip"] * 2
