"""`unveil ui`."""

from typing import Annotated

from typer import Option

from unveil.cli.arguments import DeviceOption
from unveil.cli.console import say
from unveil.extras import require_extra


def ui(
    model: Annotated[
        list[str] | None, Option(metavar="FILE", help="A model of your own to offer first. Can be repeated.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. 0 takes a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    device: DeviceOption = "auto",
) -> None:
    """Compare before and after on a local page."""
    require_extra("ui", "unveil ui")
    import threading
    import webbrowser

    from unveil.web import serve

    def announce(address: str) -> None:
        say(f"The page is at {address} and Ctrl-C stops it.")
        if browser:  # a text browser would hold the caller until it is closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(model or [], device, port, announce)
