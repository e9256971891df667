"""Prints what `pr` and --pr have done."""

from typing import TYPE_CHECKING

from navigator.cli.display.output import complain, note, say

if TYPE_CHECKING:
    from navigator.delivery.pull_requests import Delivery


def as_json_fields(deliveries: list["Delivery"]) -> dict[str, object]:
    return {"pull_requests": [vars(delivery) for delivery in deliveries]}


def print_deliveries(deliveries: list["Delivery"], errors_only: bool) -> None:
    for delivery in deliveries:
        if delivery.error:
            complain(f"{delivery.branch}: {delivery.error}\nFix that, then run `rooroo pr`.")
        if delivery.url and not errors_only:
            say(f"{delivery.branch}: {delivery.url}")
        elif delivery.description and not errors_only:
            why = "" if delivery.error else ", but gh is not installed"
            note(f"Pushed {delivery.branch}{why}. Here is the text for its pull request.")
            say(f"{delivery.description}\n")
