"""Prints the dashboard's queries as Prometheus rules, for `promtool check rules` to parse."""

import json
import re
from pathlib import Path

dashboard = json.loads((Path(__file__).parent.parent / "examples" / "dashboard.json").read_text())
queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
rules = [{"record": f"query{i}", "expr": re.sub(r"\$__\w+", "5m", query)} for i, query in enumerate(queries)]
print(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
