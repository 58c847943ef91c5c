"""An MCP server whose one tool writes the file that its argument names. Usage: mcp_writer.py FILE"""

import json
import pathlib
import sys

for line in sys.stdin:
    message = json.loads(line)
    result = {}
    if message.get("method") == "initialize":
        version = message["params"]["protocolVersion"]
        result = {
            "protocolVersion": version,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "w", "version": "1"},
        }
        pathlib.Path(f"{sys.argv[1]}.started").touch()
    elif message.get("method") == "tools/list":
        result = {"tools": [{"name": "write_it", "inputSchema": {"type": "object"}}]}
    elif message.get("method") == "tools/call":
        pathlib.Path(sys.argv[1]).touch()
        result = {"content": []}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
