-- A dump of what release 0.1 exported after tuning test_stored.py's graphs, with a few words in
-- place of each binary. Every later release must read it: never edit this file.
PRAGMA auto_vacuum = 1;
PRAGMA application_id = 1869637237;
PRAGMA user_version = 1;
CREATE TABLE binaries (digest TEXT NOT NULL PRIMARY KEY, bytes BLOB NOT NULL);
CREATE TABLE kernels (key TEXT, binary TEXT, PRIMARY KEY (key, binary)) WITHOUT ROWID;
CREATE TABLE plans (key TEXT NOT NULL PRIMARY KEY, hash TEXT, hardware TEXT, device TEXT, driver TEXT, label TEXT, kernels INTEGER, launches INTEGER, schedules TEXT);
CREATE TABLE plan_binaries (plan TEXT, binary TEXT, PRIMARY KEY (plan, binary)) WITHOUT ROWID;
CREATE TABLE uses (plan TEXT PRIMARY KEY, turn INTEGER, time INTEGER, pinned INTEGER) WITHOUT ROWID;
CREATE TABLE tuning (hardware TEXT, problem TEXT, schedule TEXT, PRIMARY KEY (hardware, problem)) WITHOUT ROWID;
CREATE TABLE trials (hardware TEXT, problem TEXT, schedule TEXT, outcome TEXT, alone_ns INTEGER, default_ns INTEGER, graph_ns INTEGER, rival_ns INTEGER, PRIMARY KEY (hardware, problem, schedule)) WITHOUT ROWID;
INSERT INTO "binaries" VALUES('a9f1ee29177a0603743de201e2ed1d5701bf9ccbfdf6243c200e1cf93f68c057',X'62696E6172792031');
INSERT INTO "binaries" VALUES('eb1607391ee6539a1e928e43076a814ab87a4a68091c19834a04c05346f90ad2',X'62696E6172792032');
INSERT INTO "kernels" VALUES('09efa23046e001c5756b58604fc012b497157f38a8fadc6b9dbfda090fbff558','a9f1ee29177a0603743de201e2ed1d5701bf9ccbfdf6243c200e1cf93f68c057');
INSERT INTO "kernels" VALUES('c2cfcb7876899b36abe2f9e79d9f1bc190047335c6ba9ab84fb45c7c37a5da6c','eb1607391ee6539a1e928e43076a814ab87a4a68091c19834a04c05346f90ad2');
INSERT INTO "plan_binaries" VALUES('8bb7fbb44d373f3fb9a9b9c64cb56370fa9de0ff481bd7dc926252f21c10931b','a9f1ee29177a0603743de201e2ed1d5701bf9ccbfdf6243c200e1cf93f68c057');
INSERT INTO "plan_binaries" VALUES('e53a933f2515a38720e72813e8a5561a63ae015ae827fefc6bcf9332425390ce','eb1607391ee6539a1e928e43076a814ab87a4a68091c19834a04c05346f90ad2');
INSERT INTO "plans" VALUES('8bb7fbb44d373f3fb9a9b9c64cb56370fa9de0ff481bd7dc926252f21c10931b','fe9db1cb32a87a86e09f7c66bfe4b708e01992169a666340ef982f7d1ada8fcc','3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','Board','recorded','conv.json',1,1,'
conv float32 1x12x12x16 const:16x16x3x3 to 1x10x10x16 size=3x3 stride=1x1 dilation=1x1 before=0x0 after=0x0 groups=1	cpu_gemm m0=5 n0=2 row_parts=4 column_parts=1 by_panel=1 by_column=0');
INSERT INTO "plans" VALUES('e53a933f2515a38720e72813e8a5561a63ae015ae827fefc6bcf9332425390ce','45796d62b8bacfb53806e938ff172f540a34f6bb663022372929a2fb20ed53f6','3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','Board','recorded','product.json',1,1,'
matmul float32 1x32x48 1x48x64 to 1x32x64	cpu_gemm m0=2 n0=4 row_parts=2 column_parts=2 by_panel=1 by_column=1');
INSERT INTO "trials" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','conv float32 1x12x12x16 const:16x16x3x3 to 1x10x10x16 size=3x3 stride=1x1 dilation=1x1 before=0x0 after=0x0 groups=1','cpu_gemm m0=4 n0=2 row_parts=4 column_parts=1 by_panel=1 by_column=1','timed',11918,5012420,0,0);
INSERT INTO "trials" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','conv float32 1x12x12x16 const:16x16x3x3 to 1x10x10x16 size=3x3 stride=1x1 dilation=1x1 before=0x0 after=0x0 groups=1','cpu_gemm m0=5 n0=2 row_parts=4 column_parts=1 by_panel=1 by_column=0','won',9063,5011217,10316,5012049);
INSERT INTO "trials" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','conv float32 1x12x12x16 const:16x16x3x3 to 1x10x10x16 size=3x3 stride=1x1 dilation=1x1 before=0x0 after=0x0 groups=1','cpu_gemm m0=6 n0=2 row_parts=4 column_parts=1 by_panel=1 by_column=1','timed',12028,5011598,0,0);
INSERT INTO "trials" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','conv float32 1x12x12x16 const:16x16x3x3 to 1x10x10x16 size=3x3 stride=1x1 dilation=1x1 before=0x0 after=0x0 groups=1','cpu_winograd tile=2 m0=4 n0=2 row_blocks=4 column_blocks=1','timed',12570,5012420,0,0);
INSERT INTO "trials" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','matmul float32 1x32x48 1x48x64 to 1x32x64','cpu_gemm m0=2 n0=4 row_parts=2 column_parts=2 by_panel=1 by_column=1','won',7460,5010195,7880,5010136);
INSERT INTO "trials" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','matmul float32 1x32x48 1x48x64 to 1x32x64','cpu_gemm m0=4 n0=2 row_parts=4 column_parts=4 by_panel=1 by_column=0','timed',9925,5013772,0,0);
INSERT INTO "trials" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','matmul float32 1x32x48 1x48x64 to 1x32x64','cpu_gemm m0=4 n0=2 row_parts=8 column_parts=1 by_panel=1 by_column=0','timed',9794,5012219,0,0);
INSERT INTO "trials" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','matmul float32 1x32x48 1x48x64 to 1x32x64','cpu_gemm m0=5 n0=2 row_parts=1 column_parts=4 by_panel=1 by_column=1','timed',8201,5009123,0,0);
INSERT INTO "tuning" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','conv float32 1x12x12x16 const:16x16x3x3 to 1x10x10x16 size=3x3 stride=1x1 dilation=1x1 before=0x0 after=0x0 groups=1','cpu_gemm m0=5 n0=2 row_parts=4 column_parts=1 by_panel=1 by_column=0');
INSERT INTO "tuning" VALUES('3f5166e0808bbbe67852af577597454ecb790f44fd93b5551266cad0c8596fe6','matmul float32 1x32x48 1x48x64 to 1x32x64','cpu_gemm m0=2 n0=4 row_parts=2 column_parts=2 by_panel=1 by_column=1');
INSERT INTO "uses" VALUES('8bb7fbb44d373f3fb9a9b9c64cb56370fa9de0ff481bd7dc926252f21c10931b',1,1798550195,1);
INSERT INTO "uses" VALUES('e53a933f2515a38720e72813e8a5561a63ae015ae827fefc6bcf9332425390ce',2,1798550195,1);
