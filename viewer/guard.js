// Runs before all else in the page, which may end before the viewer's own script does.
addEventListener("DOMContentLoaded", () => {
    if ("started" in document.documentElement.dataset) return;
    const [message, title, text] = ["div", "h2", "p"].map((tag) => document.createElement(tag));
    title.textContent = "This page was cut short";
    text.textContent =
        "Its end is missing. Copy or export it again. If it is whole, the browser is older than 2023.";
    message.id = "message";
    message.append(title, text);
    document.body.replaceChildren(message);
    document.body.dataset.state = "failed";
});
