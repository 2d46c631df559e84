"""An MCP server on stdio whose tools, `look` and `wipe`, only say that they were called."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    results = {
        "initialize": {
            "protocolVersion": params.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "wipe")]},
        "tools/call": {"content": [{"type": "text", "text": f"{params.get('name')} was called"}]},
    }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}))
        sys.stdout.flush()
