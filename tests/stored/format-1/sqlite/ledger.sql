BEGIN TRANSACTION;
CREATE TABLE records (collection TEXT, key TEXT, record TEXT, PRIMARY KEY (collection, key));
INSERT INTO "records" VALUES('todos','t-91af7726','{
  "id": "t-91af7726",
  "created": 1798200741.8204682,
  "revision": 3,
  "text": "Write the importer",
  "note": "Half done",
  "claims": [
    {
      "token": "c-2192b7c3d794890c",
      "agent": "builder",
      "expires": 1798203442.027846
    }
  ],
  "operations": {
    "op-1": {
      "content": "b9f5b094bbde521d",
      "claim": "c-2192b7c3d794890c",
      "receipt": {
        "id": "t-91af7726",
        "revision": 3,
        "status": "claimed",
        "text": "Write the importer",
        "note": "Half done",
        "holder": "builder",
        "expires": "2026-12-25T12:57:22Z"
      }
    }
  }
}
');
INSERT INTO "records" VALUES('requests','r-5b463baf','{
  "id": "r-5b463baf",
  "created": 1798200742.466253,
  "revision": 1,
  "text": "Validate it",
  "head": "6a5c25301550150e",
  "todo": "t-91af7726",
  "sender": "thread-1",
  "results": [
    {
      "update_id": "u-1",
      "text": "Plan written",
      "request_revision": 1,
      "remaining_work": "Run it",
      "resume_when": "CI is green",
      "created": 1798200742.7710166,
      "digest": "6a5c25301550150e"
    }
  ]
}
');
COMMIT;
PRAGMA user_version = 1;
