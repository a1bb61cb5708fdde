"""`stream-nb demo`: the whole story on the synthetic sample."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from stream_nb.cli.messages import set_up_logging
from stream_nb.cli.stopping import stopping
from stream_nb.settings import Settings
from stream_nb.settings.sources import load_settings


@click.command("demo")
@click.option("--serve", is_flag=True, help="Show the stream on the dashboard instead.")
@click.option("--http", metavar="HOST:PORT", help="Where to serve. [default: 127.0.0.1:8080]")
def command(serve: bool, http: str | None) -> None:
    """See routing, a correction and an alert on a synthetic sample.

    The demo works in a temporary folder, and leaves your state and your settings alone.
    """
    set_up_logging("text")
    from stream_nb.runner import Runner

    with TemporaryDirectory() as folder, Runner(Settings(state=Path(folder))) as runner:
        runner.router.warm_up()
        if serve or http:
            from stream_nb.sample.feed import Feed
            from stream_nb.web.server import serving_runner

            settings, feed = load_settings({"http": http} if http else {}), Feed(runner)
            has_token = bool(settings.http_token or settings.http_token_file)
            settings = settings.model_copy(update={"http_auth": has_token})
            feed.catch_up()
            with serving_runner(runner, settings) as url, stopping() as stop:
                click.echo(f"Synthetic tickets are flowing to {url}. Ctrl-C stops.")
                if sys.stdout.isatty():
                    click.launch(url)
                while not stop.signal:
                    feed.step()
        else:
            from stream_nb.sample.story import Story

            Story(runner).tell()
