"""Line numbers, outlines, PDFs, images and accents in names."""

import base64
import io
import os
from pathlib import Path
from unicodedata import normalize

import pytest
from PIL import Image, ImageDraw
from pypdf import PdfReader, PdfWriter

from mini_lsp.base.images import image_block
from mini_lsp.base.pdf import document_block
from mini_lsp.text.lines import split_lines
from mini_lsp.text.numbering import as_written
from mini_lsp.text.outline import outline
from mini_lsp.workspace.excerpts import excerpt
from tests.rig.api import Call, edit, grep, read, write
from tests.tools.test_grep_and_glob import results

LINES = "".join(f"x{number}\n" for number in range(1, 13))
SHOWN = LINES.replace("x10", "10→x10")
LEFT_OUT = "Line numbers such as 10→ were left out. Where one is meant as text, write it twice: 10→10→"


async def test_every_tenth_line_has_its_number(start, api):
    editor = await start({"f": "old", "crlf": LINES.replace("\n", "\r\n")})
    editor.open("f", unsaved=LINES)
    part = "x9\n10→x10\n\n[Lines 9-10 of 12. Read on with offset 11.]"
    assert await results(
        editor,
        api,
        read("f"),
        read("crlf"),
        read("f", offset=9, limit=2),
        read("f", view_range=[9, 10]),
        read("f", view_range="[12, -1]"),
    ) == [SHOWN, SHOWN, part, part, "x12\n\n[Lines 12-12 of 12.]"]


async def test_a_mentioned_file_has_numbers_too(start, api):
    await (await start({"f": LINES})).run("Look at @f")
    assert SHOWN in api.told()


async def test_copied_numbers_match_and_are_never_written(start, api):
    editor = await start({"a": LINES.replace("\n", "\r\n"), "b": LINES, "c": LINES})
    await results(editor, api, read("c"))
    assert await results(
        editor,
        api,
        edit("a", "x9\n10→x10", "x9\nnew\n11→x10"),
        edit("b", "10→x10", "ten"),
        write("c", SHOWN + "more\n"),
        write("copy", SHOWN),
    ) == [f"Edited a. {LEFT_OUT.replace('10', '11')}", "Edited b.", f"Wrote c. {LEFT_OUT}", f"Wrote copy. {LEFT_OUT}"]
    assert [editor.text(name) for name in ("a", "b", "c", "copy")] == [
        LINES.replace("x10", "new\nx10").replace("\n", "\r\n"),
        LINES.replace("x10", "ten"),
        LINES + "more\n",
        LINES,
    ]


async def test_a_file_that_holds_such_text_gets_other_numbers(start, api):
    editor = await start({"f": LINES.replace("x10", "10→x10")})
    assert await results(editor, api, read("f", offset=10), edit("f", "10→→10→x10", "10→→10→y\n20→z")) == [
        "10→→10→x10\nx11\nx12\n\n[Lines 10-12 of 12. "
        "Line numbers end in →→ here; those with fewer arrows are the file's own text.]",
        f"Edited f. {LEFT_OUT.replace('→', '→→')}",
    ]
    assert editor.text("f") == LINES.replace("x10", "10→y\n20→z")


@pytest.mark.parametrize(
    ("text", "old", "new", "written"),
    [
        ("", "", "9→10\n10→11\n", "9→10\n10→11\n"),
        ("", "", "10→10→a\n", "10→a\n"),
        ("from 10→20\n", "10→20", "10→30", "10→30"),
        ("from here\n", "here", "10→30\n20→a", "10→30\na"),
        ("if a:\n  b\n", "b", "10→b", "b"),
    ],
)
def test_an_arrow_that_is_meant_as_text_stays(text, old, new, written):
    assert as_written(text, new, old)[0] == written


@pytest.mark.parametrize(
    ("suffix", "text", "rows"),
    [
        (
            ".py",
            "class A(B):\n  @x\n  async def f(\n    a,\n  ):\n    if a:\n      y = g(\n        1)\nT = {\n  1}\n",
            "1:class A\n3: async def f\n9:T",
        ),
        (
            ".ts",
            "export class A {\n  run(a: T): U {\n    for (;;) {\n      x\n    }\n  }\n}\ntest('b', () => {\n  x\n})\n",
            "1:export class A\n2: run\n8:test('b', () =>",
        ),
        (
            ".go",
            "func (s *S) Run(a int) {\n\tx\n}\ntype S struct {\n\ta int\n}\n",
            "1:func (s *S) Run\n4:type S struct",
        ),
        (".rs", "impl A for B {\n  pub(crate) fn f() {\n    x\n  }\n}\n", "1:impl A for B\n2: pub(crate) fn f"),
        (
            ".cs",
            "class A\r\n{\r\n  public List<T> F()\r\n  {\r\n    x;\r\n  }\r\n}\r\n",
            "1:class A\n3: public List<T> F",
        ),
        (".c", "/* a\n * b */\nstatic int\nf(void)\n{\n\tx;\n}\n", "4:f"),
        (".rb", "module A\n  def self.f\n    x\n  end\nend\n", "1:module A\n2: def self.f"),
        (".lua", "local function f(a)\n  x\nend\nfunction M.g()\n  x\nend\n", "1:local function f\n4:function M.g"),
        (".yml", "jobs:\n  a: 1\n", "1:jobs"),
        (".md", "---\na: b\n---\n# A\n```sh\n# no\n```\n## B\n", "4:# A\n8: ## B"),
        (".rst", "===\nTop\n===\n\nPart\n~~~~\n", "2:Top\n5: Part"),
    ],
)
def test_an_outline_needs_no_grammar(suffix, text, rows):
    assert outline(split_lines(text), suffix) == f"[Outline:\n{rows}]\n"


def test_only_a_file_too_long_to_show_begins_with_its_outline():
    text = "".join(f"def f{n}():\n    pass\n" for n in range(3000)) + "def last():\n    a\n    b\n"
    shown, seen = excerpt(Path("a.py"), text, 1, 2000)
    rows = "".join(f"{2 * n + 1}:def f{n}\n" for n in range(149))
    assert shown.startswith(f"[Outline, the longest 150 of 3,001 parts:\n{rows}6001:def last]\ndef f0():\n")
    assert seen.unseen == (range(2000, 6003),)
    for first, limit in (1, 50), (2001, 2000), (1, 7000):
        assert "Outline" not in excerpt(Path("a.py"), text[:30_000] if limit > 2000 else text, first, limit)[0]


def pdf(pages, password=None):
    """Each page is as wide as its number."""
    writer = PdfWriter()
    for number in range(1, pages + 1):
        writer.add_blank_page(number, 10)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-256")
    writer.write(data := io.BytesIO())
    return data.getvalue()


def pages_in(block):
    reader = PdfReader(io.BytesIO(base64.b64decode(block["source"]["data"])))
    assert not reader.is_encrypted
    return [page.mediabox.width for page in reader.pages]


async def test_a_pdf_goes_as_a_document_of_the_chosen_pages(start, api):
    editor = await start({"a.PDF": pdf(2), "long.pdf": pdf(30), "no-printing.pdf": pdf(1, "")})
    assert await results(
        editor,
        api,
        read("a.PDF"),
        read("long.pdf"),
        read("long.pdf", offset=29),
        read("long.pdf", pages="3-4"),
        read("no-printing.pdf"),
    ) == [
        "a.PDF\n[Pages 1-2 of 2.]",
        "long.pdf\n[Pages 1-20 of 30. Read on with offset 21.]",
        "long.pdf\n[Pages 29-30 of 30.]",
        "long.pdf\n[Pages 3-4 of 30. Read on with offset 5.]",
        "no-printing.pdf\n[Pages 1-1 of 1.]",
    ]
    blocks = [result["content"][1] for result in api.results()]
    source = {"type": "base64", "media_type": "application/pdf", "data": base64.b64encode(pdf(2)).decode()}
    assert blocks[0] == {"type": "document", "source": source, "context": "Pages 1-2 of 2."}
    assert list(map(pages_in, blocks[1:])) == [list(range(1, 21)), [29, 30], [3, 4], [1]]


async def test_a_pdf_that_cannot_go_says_why(start, api):
    editor = await start({"locked.pdf": pdf(1, "secret"), "torn.pdf": pdf(1)[:60], "a.pdf": pdf(2)})
    assert await results(
        editor, api, read("locked.pdf"), read("torn.pdf"), read("a.pdf", offset=3), read("no.pdf")
    ) == [
        "This PDF needs a password. Ask the user for a copy without one.",
        "This is not a readable PDF (PdfStreamError).",
        "The PDF has only 2 pages.",
        "There is no file no.pdf. Paths are relative to the project; glob finds files by name.",
    ]


def test_a_heavy_pdf_goes_in_fewer_pages():
    scans = [Image.frombytes("RGB", (1500, 1500), os.urandom(3 * 1500**2)) for _ in range(4)]
    scans[0].save(data := io.BytesIO(), "PDF", save_all=True, append_images=scans[1:], quality=95)
    assert document_block(data.getvalue(), 1, 20)[1] == "Pages 1-2 of 4. Read on with offset 3."


def as_sent(image, kind="PNG", **options):
    image.save(data := io.BytesIO(), kind, **options)
    return Image.open(io.BytesIO(base64.b64decode(image_block(data.getvalue())["source"]["data"]))).convert("L")


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("width", [400, 4000])
@pytest.mark.parametrize(("inks", "background"), [((0, 0), 255), ((255, 255), 144), ((0, 255), 144), ((144, 255), 64)])
def test_a_drawing_stands_out_from_what_was_transparent(mode, width, inks, background):
    image = Image.new("RGBA", (width, 100))
    for left, ink in zip((0, width - 100), inks, strict=True):
        ImageDraw.Draw(image).rectangle((left, 0, left + 100, 100), (ink, ink, ink, 255))
    sent = as_sent(image.convert(mode))
    assert [sent.getpixel((x, 5)) for x in (5, sent.width // 2, sent.width - 5)] == [inks[0], background, inks[1]]


@pytest.mark.parametrize(("size", "upright"), [((4000, 200), (100, 2000)), ((40, 20), (20, 40))])
def test_a_photo_is_turned_upright(size, upright):
    exif = Image.Exif()
    exif[274] = 6
    assert as_sent(Image.new("RGB", size), "JPEG", exif=exif).size == upright


def test_sixteen_bit_grey_keeps_its_shades():
    assert as_sent(Image.new("I;16", (4000, 10), 0x8000)).getpixel((0, 0)) == 128


SPELLINGS = pytest.mark.parametrize(("stored", "asked"), [("NFD", "NFC"), ("NFC", "NFD")])


@SPELLINGS
async def test_either_spelling_of_an_accent_names_the_one_file(start, api, root, stored, asked):
    name, other, draft = (normalize(stored, each) for each in ("été/café", "été/thé", "été/bébé"))
    editor = await start({name: "a\n", other: "b\n"})
    editor.open(draft, unsaved="c\n")
    path, other_path, draft_path, new = (normalize(asked, each) for each in (name, other, draft, "été/new"))
    assert await results(editor, api, read(path), read(draft_path), grep("a", path=path)) == [
        "a\n",
        "c\n",
        f"{name}\n1:a",
    ]
    await results(editor, api, write(path, "A\n"), Call("move", {"path": other_path, "to": new}))
    assert os.listdir(root) == [normalize(stored, "été")]
    assert sorted(os.listdir((root / name).parent)) == [normalize(stored, "café"), "new"]
    assert editor.text(name) == "A\n"


async def test_twins_that_exist_stay_apart(start, api):
    editor = await start({normalize(form, "é"): form for form in ("NFC", "NFD")})
    assert await results(editor, api, *(read(normalize(form, "é")) for form in ("NFC", "NFD"))) == ["NFC", "NFD"]


@SPELLINGS
@pytest.mark.parametrize("ruled", ["NFC", "NFD"])
async def test_a_rule_holds_for_either_spelling(start, api, stored, asked, ruled):
    rule = normalize(ruled, "Read(privé/**)")
    editor = await start({normalize(stored, "privé/a"): "canary"}, permissions={"deny": [rule]})
    denial = f"The user's rule {rule} denies this. Do not look for another way to do it."
    assert await results(editor, api, *(read(normalize(form, "privé/a")) for form in (stored, asked))) == [denial] * 2
