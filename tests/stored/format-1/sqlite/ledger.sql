BEGIN TRANSACTION;
CREATE TABLE records (collection TEXT, key TEXT, record TEXT, PRIMARY KEY (collection, key));
INSERT INTO "records" VALUES('todos','t-e1ca04d7','{
  "id": "t-e1ca04d7",
  "created": 1798199717.4484406,
  "revision": 3,
  "text": "Write the importer",
  "note": "Half done",
  "claims": [
    {
      "token": "c-655ba25db4818552",
      "agent": "builder",
      "expires": 1798202417.6029549
    }
  ],
  "operations": {
    "op-1": {
      "content": "b9f5b094bbde521d",
      "receipt": {
        "id": "t-e1ca04d7",
        "revision": 3,
        "status": "claimed",
        "text": "Write the importer",
        "note": "Half done",
        "holder": "builder",
        "expires": "2026-12-25T12:40:17Z"
      }
    }
  }
}
');
INSERT INTO "records" VALUES('requests','r-723de21d','{
  "id": "r-723de21d",
  "created": 1798199717.902934,
  "revision": 1,
  "text": "Validate it",
  "head": "049ab8428ae31f59",
  "todo": "t-e1ca04d7",
  "sender": "thread-1",
  "results": [
    {
      "update_id": "u-1",
      "text": "Plan written",
      "request_revision": 1,
      "remaining_work": "Run it",
      "resume_when": "CI is green",
      "digest": "049ab8428ae31f59"
    }
  ]
}
');
COMMIT;
PRAGMA user_version = 1;
