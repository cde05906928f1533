"The rendered site, in Chromium. Needs Quarto and Chromium on PATH: uv run --group browser pytest -m browser"

import dataclasses
import html
import json
import re
import shutil
import threading
from urllib.parse import unquote, urldefrag

import pytest

from tabcourse.classroom.cli import main
from tabcourse.classroom.editions import new_cell
from tabcourse.classroom.lessons import lessons
from tabcourse.classroom.pages import public_names
from tabcourse.classroom.site import site_server
from tabcourse.classroom.slides import slides_of

browser_test = pytest.mark.browser


@pytest.fixture(scope="module")
def site(edited_course, tmp_path_factory):
    "Rendered without solutions, under a sub-path, over an earlier render."
    out = tmp_path_factory.mktemp("host") / "teaching" / "tables"
    out.mkdir(parents=True)
    for name, text in {".tabcourse-site": "old.html", "old.html": "xylophone", "CNAME": "mine"}.items():
        (out / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(edited_course)
        main(["site", "--out", str(out), "--no-solutions"])
    assert (out / "CNAME").exists() and not (out / "old.html").exists()
    return out


@pytest.fixture
def visit(site):
    "Open a page. A console error, a failed request or one that leaves the site fails the test."
    from playwright.sync_api import sync_playwright

    with site_server(site.parents[1], 0) as server, sync_playwright() as playwright:
        server.RequestHandlerClass.func.log_message = lambda *arguments: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        home, faults = f"http://127.0.0.1:{server.server_port}/teaching/tables/", []
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(
            lambda url: not url.startswith(home),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        page.on(
            "console",
            lambda message: faults.append(f"{page.url}: {message.text}") if message.type == "error" else None,
        )
        page.on("pageerror", lambda error: faults.append(f"{page.url}: {error}"))
        yield lambda path: page.goto(home + path) and page
        server.shutdown()
    assert faults == []


@browser_test
def test_no_link_or_image_is_broken(site):
    texts, broken = (
        {path: path.read_text("utf-8") for path in site.rglob("*.html") if "site_libs" not in path.parts},
        [],
    )
    for path, text in texts.items():
        markup = re.sub(r"<script\b[^>]*>(?!</script>).*?</script>", "", text, flags=re.S)
        for link in re.findall(r'<(?:a|img|link|script)\b[^>]*?\b(?:href|src)="(?!\w+:)([^"]+)"', markup):
            file, anchor = map(unquote, urldefrag(html.unescape(link)))
            target = (path.parent / file).resolve() if file else path
            if (
                not target.is_relative_to(site)
                or not target.exists()
                or (anchor and anchor[0] != "/" and f'id="{anchor}"' not in texts[target])
            ):
                broken.append((path.name, link))
    assert broken == [] and len(texts) > 70


@browser_test
def test_every_lesson_and_public_name_is_there_and_no_solution_is(site, edited_course):
    for lesson in lessons(edited_course):
        page = next(site.glob(f"c*/{lesson.name}.html")).read_text("utf-8")
        assert (
            f"downloads/{lesson.name}.ipynb" in page
            and f"slides/{lesson.name}.html" in page
            and "nav-page-next" in page
        )
    for module, names in public_names(edited_course / "tabcourse").items():
        assert all(
            f'id="{name.lower()}"' in (site / f"reference/{module}.html").read_text("utf-8") for name in names
        )
    index = " ".join(entry["text"] for entry in json.loads((site / "search.json").read_bytes()))
    assert "Our own wording" in index and (site / "reference/doubling.html").exists()
    for answer in (
        "xylophone",
        'stacking_quiz = {1: "b"',
        lessons()[0].exercises["fill_gaps"].solution.splitlines()[-1].strip(),
    ):
        assert answer not in index
    assert not any(b"xylophone" in path.read_bytes() for path in site.rglob("*") if path.is_file())


@browser_test
def test_every_page_loads_cleanly_and_fits_a_phone(site, visit):
    for path in sorted(
        path.relative_to(site).as_posix() for path in site.rglob("*.html") if "site_libs" not in path.parts
    ):
        page = visit(path)
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


@browser_test
def test_search_finds_a_term(visit):
    page = visit("chapters/03_trees.html")
    page.locator("#quarto-search button").click()
    page.locator(".aa-Input").fill("hill climbing")
    page.locator(".aa-Item a", has_text="Stacking").first.click()
    page.wait_for_url("**/teaching/tables/chapters/12_stacking.html*")
    assert "Stacking" in page.title()


@browser_test
def test_slides_advance_and_none_overflows(visit):
    for lesson in lessons():
        page = visit(f"slides/{lesson.name}.html")
        page.wait_for_function("Reveal.isReady()")
        page.keyboard.press("ArrowRight")
        assert "The question" in page.locator("section.present").last.inner_text()
        too_tall = """() => Reveal.getSlides().filter(slide => {
            const at = Reveal.getIndices(slide);
            Reveal.slide(at.h, at.v);
            return slide.scrollHeight > 745;
        }).map(slide => slide.id)"""
        assert page.evaluate(too_tall) == [], lesson.name


def test_a_missing_quarto_or_a_full_folder_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(SystemExit, match="conda install -c conda-forge quarto"):
        main(["site", "--out", str(tmp_path)])
    monkeypatch.setattr(shutil, "which", lambda name: name)
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(SystemExit, match="Name a new or empty folder"):
        main(["site", "--out", str(tmp_path)])


def test_a_taken_port_is_refused_before_rendering(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with site_server(tmp_path, 0) as server, pytest.raises(SystemExit, match="Leave out --port"):
        main(["site", "--out", str(tmp_path), "--serve", "--port", str(server.server_port)])


def test_tall_figures_stand_beside_their_caption_and_a_recap_may_be_prose():
    trees = lessons()[2]
    text, pictures = slides_of(
        dataclasses.replace(trees, cells=[*trees.cells, new_cell("markdown", "## Recap\n\nIn prose.")])
    )
    assert 0 < text.count("{.tall}") < len(pictures) and text.endswith("In prose.\n")
