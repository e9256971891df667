"""Lists commands and options under headings. typer does that only through rich, which would slow --help down."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = ((command, (name, command.get_short_help_str(80))) for name, command in self.commands.items())
        _write(formatter, rows)


class GroupedOptions(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters: list[Any] = self.get_params(ctx)
        if arguments := [one for one in parameters if one.param_type_name == "argument"]:
            with formatter.section("Arguments"):  # typer's own rows would show Python types
                formatter.write_dl([(one.metavar or one.name.upper(), one.help or "") for one in arguments])
        _write(formatter, ((one, one.get_help_record(ctx)) for one in parameters if one not in arguments))


def _write(formatter: Any, rows: Iterable[tuple[Any, tuple[str, str]]]) -> None:
    """Each row comes with the command or option that it describes."""
    sections: dict[str, list[tuple[str, str]]] = {}
    for item, row in rows:
        sections.setdefault(item.rich_help_panel or "Options", []).append(row)
    for heading, section in sections.items():
        with formatter.section(heading):
            formatter.write_dl(section)
