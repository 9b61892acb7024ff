-- A cache as release 0.1 stored it. Every later release must read it: never edit this file.
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = 1869637237;
PRAGMA user_version = 1;
CREATE TABLE binaries (digest TEXT NOT NULL PRIMARY KEY, bytes BLOB NOT NULL);
CREATE TABLE kernels (key TEXT, binary TEXT, PRIMARY KEY (key, binary)) WITHOUT ROWID;
CREATE TABLE plans (key TEXT NOT NULL PRIMARY KEY, hash TEXT, hardware TEXT, device TEXT, driver TEXT, label TEXT, kernels INTEGER, launches INTEGER, schedules TEXT);
CREATE TABLE plan_binaries (plan TEXT, binary TEXT, PRIMARY KEY (plan, binary)) WITHOUT ROWID;
CREATE TABLE uses (plan TEXT PRIMARY KEY, turn INTEGER, time INTEGER, pinned INTEGER) WITHOUT ROWID;
CREATE TABLE tuning (hardware TEXT, problem TEXT, schedule TEXT, PRIMARY KEY (hardware, problem)) WITHOUT ROWID;
CREATE TABLE trials (hardware TEXT, problem TEXT, schedule TEXT, outcome TEXT, alone_ns INTEGER, default_ns INTEGER, graph_ns INTEGER, rival_ns INTEGER, PRIMARY KEY (hardware, problem, schedule)) WITHOUT ROWID;
INSERT INTO binaries VALUES ('513c1ea065a7bbcf6fbbb2e751cc43d44007c93ac9ccc2174ba52c1b2ecdf265',
  CAST('not a real binary' AS BLOB));
INSERT INTO plans VALUES ('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa',
  'bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',
  '3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6',
  'Board', '1', 'model.onnx', 1, 1, '');
INSERT INTO kernels SELECT key, digest FROM plans, binaries;
INSERT INTO plan_binaries SELECT key, digest FROM plans, binaries;
INSERT INTO uses SELECT key, 1, 1798200000, 1 FROM plans;
INSERT INTO tuning SELECT hardware,
  'conv float32 1x12x12x32 const:32x32x3x3 to 1x10x10x32 size=3x3 stride=1x1 dilation=1x1 before=0x0 after=0x0 groups=1',
  'cpu_direct m0=2 n0=2 mb=1 nb=1' FROM plans;
INSERT INTO trials SELECT *, 'won', 9000, 10000, 9500, 10500 FROM tuning;
