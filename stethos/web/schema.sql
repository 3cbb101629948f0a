-- Version 2. Keys are 32 hexadecimal digits, and times are ISO 8601 in UTC.

CREATE TABLE patients (
    key TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    folded_id TEXT NOT NULL UNIQUE,  -- the same for all spellings of one id
    details TEXT NOT NULL,           -- JSON: age, sex, height, weight and pregnant, as they were typed
    revision INTEGER NOT NULL,       -- counts the changes to id and details
    created TEXT NOT NULL
);

CREATE TABLE recordings (
    key TEXT PRIMARY KEY,
    patient TEXT NOT NULL REFERENCES patients ON DELETE CASCADE,
    name TEXT NOT NULL,              -- as the user knows it; never a path
    suffix TEXT NOT NULL,            -- the file is audio/PATIENT/KEY.SUFFIX
    site TEXT,
    sha256 TEXT NOT NULL,
    created TEXT NOT NULL,
    confirmed INTEGER NOT NULL       -- 1 if a data folder or the user said whose it is, whatever its name shows
);
CREATE INDEX recordings_by_patient ON recordings (patient);

-- What a clinician found. No model writes here.
CREATE TABLE reviews (
    patient TEXT PRIMARY KEY REFERENCES patients ON DELETE CASCADE,
    murmur TEXT,
    outcome TEXT,
    note TEXT NOT NULL,
    reviewed TEXT NOT NULL,          -- JSON: the keys of the recordings that the label covers
    murmur_in TEXT NOT NULL,         -- JSON: those of them in which the murmur was heard
    revision INTEGER NOT NULL,
    created TEXT NOT NULL
);

-- The last result that each model gave for a patient.
CREATE TABLE results (
    patient TEXT NOT NULL REFERENCES patients ON DELETE CASCADE,
    model TEXT NOT NULL,
    current INTEGER NOT NULL,        -- 1 for the patient's newest result
    created TEXT NOT NULL,
    row TEXT NOT NULL,               -- JSON: the patient's row in the list
    result TEXT NOT NULL,            -- JSON: what `stethos screen --json` prints
    PRIMARY KEY (patient, model)
);
CREATE INDEX rows_of_the_list ON results (patient, model, row) WHERE current;

-- What the viewer draws for the current result. It holds sound, so it is large.
CREATE TABLE views (
    patient TEXT PRIMARY KEY REFERENCES patients ON DELETE CASCADE,
    view TEXT NOT NULL               -- JSON
);

-- Deleted patients and recordings, so that a late retry of an upload cannot bring one back.
CREATE TABLE deleted (
    key TEXT PRIMARY KEY,
    audio TEXT                       -- what is still to be removed, under audio/
);
