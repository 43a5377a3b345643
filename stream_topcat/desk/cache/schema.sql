-- The desk's cache of the topics. Any change to this file rebuilds it at the next start.

CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- The review topic. Tasks with one `card` are decided together.
CREATE TABLE tasks (
    key BLOB PRIMARY KEY,
    card INTEGER NOT NULL,
    kind TEXT NOT NULL,         -- review, audit or suspect
    title_id INTEGER NOT NULL,  -- a hash of the normal title
    store TEXT NOT NULL,
    title TEXT NOT NULL,
    brand TEXT NOT NULL,
    category TEXT NOT NULL,     -- the first suggestion
    confidence REAL NOT NULL ON CONFLICT REPLACE DEFAULT 0,  -- SQLite takes NaN for NULL
    opened_at INTEGER NOT NULL,
    reason TEXT NOT NULL,
    answered INTEGER NOT NULL,  -- a label stands for it, but its replica has yet to close it
    vetoed INTEGER NOT NULL,    -- an editor has unticked it for its first suggestion
    task BLOB NOT NULL
);
CREATE INDEX tasks_by_card ON tasks (card) WHERE NOT answered;
CREATE INDEX tasks_by_title ON tasks (title_id);
CREATE INDEX tasks_by_age ON tasks (opened_at, answered) WHERE NOT answered;
CREATE INDEX tasks_by_category ON tasks (category, confidence) WHERE kind = 'review' AND NOT answered;
CREATE INDEX audits ON tasks (card) WHERE kind = 'audit' AND NOT answered;
CREATE INDEX tasks_by_reason ON tasks (reason, opened_at) WHERE kind = 'review' AND NOT answered;
CREATE INDEX answered_tasks ON tasks (title_id) WHERE answered;
CREATE INDEX vetoed_tasks ON tasks (category, card) WHERE vetoed;

-- The predictions topic.
CREATE TABLE offers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key BLOB NOT NULL UNIQUE,
    store TEXT NOT NULL,
    category TEXT NOT NULL,
    state TEXT NOT NULL,        -- the status, or an editor's verdict that is no category
    confidence REAL NOT NULL ON CONFLICT REPLACE DEFAULT 0,  -- SQLite takes NaN for NULL
    hour INTEGER NOT NULL,
    words TEXT NOT NULL,
    label_id TEXT NOT NULL,
    store_category TEXT NOT NULL,
    offer BLOB NOT NULL
);
CREATE INDEX offers_by_store ON offers (store);
CREATE INDEX offers_by_store_category ON offers (store, store_category, category, confidence)
    WHERE store_category > '';
CREATE INDEX offers_by_category ON offers (category);
CREATE INDEX offers_by_state ON offers (state);
CREATE VIRTUAL TABLE offer_words USING fts5 (
    words, content = offers, content_rowid = id, tokenize = ascii, columnsize = 0
);

-- Running counts of offers by store, category and hour, so that no page counts the whole catalogue.
CREATE TABLE tallies (
    kind TEXT, name, state TEXT, offers INTEGER NOT NULL, PRIMARY KEY (kind, name, state)
) WITHOUT ROWID;

-- When each store last added or changed an offer.
CREATE TABLE stores (name TEXT PRIMARY KEY, last_change INTEGER NOT NULL) WITHOUT ROWID;

-- The label log, without imports. A veto or a rule has a row like a label's.
CREATE TABLE labels (
    offset INTEGER NOT NULL,
    place INTEGER NOT NULL,     -- among the labels of one record
    id TEXT NOT NULL,
    action TEXT NOT NULL,
    leads INTEGER NOT NULL,     -- the first label of its action
    editor TEXT NOT NULL,
    time INTEGER NOT NULL,
    store TEXT NOT NULL,
    title TEXT NOT NULL,
    category TEXT NOT NULL,
    verdict TEXT NOT NULL,
    source TEXT NOT NULL,
    suggested TEXT,             -- the answer that the model had given
    suggested_status TEXT,
    refusal TEXT NOT NULL,
    stands INTEGER NOT NULL,
    PRIMARY KEY (offset, place)
);
CREATE INDEX labels_by_id ON labels (id);
CREATE INDEX labels_by_action ON labels (action, editor);
CREATE INDEX actions ON labels (offset) WHERE leads;
CREATE INDEX actions_by_editor ON labels (editor, offset) WHERE leads;

-- Only for tasks with these titles need the model be asked about vetoes.
CREATE TABLE unticked_titles (title_id INTEGER PRIMARY KEY);

-- What became of each `Action` record.
CREATE TABLE outcomes (action TEXT PRIMARY KEY, refusal TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE changes (
    offset INTEGER PRIMARY KEY,
    action TEXT NOT NULL,
    editor TEXT NOT NULL,
    time INTEGER NOT NULL,
    operation TEXT NOT NULL,
    refusal TEXT NOT NULL,
    summary TEXT NOT NULL       -- JSON: what became what, in the paths of that time
);
