"""What a person does on a page."""


def choose_file(page, content):
    page.goto("/")
    file = {"name": "homes.csv", "mimeType": "text/csv", "buffer": content}
    page.get_by_label("Drop a CSV").set_input_files(file)


def drop_file(page, text):
    dropped = page.evaluate_handle(
        """(text) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "dropped.csv"));
            return transfer;
        }""",
        text,
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": dropped})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def unfold(page, *summaries):
    for summary in summaries:
        page.locator("summary").get_by_text(summary, exact=True).first.click()


def shown_alert(page):
    return page.locator("[role=alert]:not(:empty)")
