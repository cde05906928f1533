"A student in a real browser. Needs Chromium on PATH: uv run --group browser pytest -m browser"

import re
import shutil
from contextlib import suppress

import pytest

from tabcourse.classroom.lessons import alt_text_of, find_exercise, lessons

pytestmark = pytest.mark.browser


def test_student_opens_a_chapter_fails_a_check_and_passes_it(lab_server):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    exercise = find_exercise("split_gain")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1300, "height": 4000})
        page.goto(f"{lab_server['url']}?token={lab_server['token']}")
        page.get_by_role("link", name="3. Decision trees").click()
        notebook = page.locator(".jp-NotebookPanel:visible").filter(has_text="use_course_style")
        expect(notebook.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute("data-status", "idle")
        cells = notebook.locator(".jp-CodeCell")
        answer, verdict = cells.nth(3), cells.nth(4)

        def run(cell):
            prompt = cell.locator(".jp-InputPrompt")
            before = prompt.inner_text()
            for _ in range(20):  # a key that is pressed while the kernel connects is lost
                prompt.click()
                expect(cell).to_have_class(re.compile("jp-mod-active"))
                page.keyboard.press("Control+Enter")
                with suppress(AssertionError):
                    expect(prompt).not_to_have_text(re.compile(rf"\[ \]|{re.escape(before)}"), timeout=3000)
                    expect(prompt).to_have_text(re.compile(r"\[\d+\]:"))
                    return
            pytest.fail("The cell did not run.")

        run(cells.first)
        for source, expected in [
            (None, "Not tried."),
            (exercise.wrong[0], "Add them up"),
            (exercise.solution, "Right."),
        ]:
            if source:
                answer.locator(".cm-content").fill(source)
            run(answer)
            run(verdict)
            expect(verdict.locator(".jp-OutputArea")).to_contain_text(expected)
        notebook.locator("summary", has_text="The figure in words").first.click()
        expect(notebook.locator("details[open]")).to_contain_text(
            next(filter(None, map(alt_text_of, lessons()[2].cells)))
        )
