"""The registry as a table."""

import datetime

from dwellings.reports.page import Table
from dwellings.tracking.registry import DECISION, MODEL_ID, SCORES, Registry

HEADER = ["version", "aliases", "kind", "model_id", "registered", *SCORES, "decision"]


def versions_table(registry: Registry) -> Table:
    aliases, rows = registry.aliases(), []
    for version in registry.versions():
        tags, number = version.tags, str(version.version)
        rows.append(
            [
                int(number),
                " ".join(sorted(name for name in aliases if aliases[name] == number)) or None,
                tags.get("kind"),
                tags.get(MODEL_ID),
                datetime.date.fromtimestamp(version.creation_timestamp / 1000).isoformat(),
                *(float(tags[name]) if name in tags else None for name in SCORES),
                tags.get(DECISION, "").partition("\n")[0] or None,
            ]
        )
    return Table("versions", "Scores are on the validation ground of the day.", HEADER, rows)
