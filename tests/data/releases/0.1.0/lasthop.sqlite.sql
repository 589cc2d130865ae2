BEGIN TRANSACTION;
CREATE TABLE lasthop_agent_tasks (
	id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	session TEXT NOT NULL, 
	is_reset BOOLEAN NOT NULL, 
	epoch BIGINT NOT NULL, 
	wakes INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	attempts INTEGER NOT NULL, 
	forgiven INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	ended_at DOUBLE, 
	worker TEXT, 
	claim TEXT, 
	run_id TEXT, 
	cause TEXT, 
	diagnosis TEXT, 
	is_for_human BOOLEAN NOT NULL, 
	is_for_state BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE lasthop_agents (
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	timer_session TEXT, 
	next_tick_at DOUBLE, 
	last_tick_at DOUBLE, 
	PRIMARY KEY (name)
);
CREATE TABLE lasthop_blobs (
	conversation TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	is_compressed BOOLEAN NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (conversation, digest)
);
INSERT INTO "lasthop_blobs" VALUES('session:chat','1ff9ab345f96706998d8c080a3033e73',0,4.95182425675450515762e+09,X'7B22636F6E74656E74223A2242696C6C2041636D652E222C22726F6C65223A2275736572227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','a78e70ab1ce92b9759bfc608ac695d79',0,4.95182425675450515762e+09,X'7B22617069223A226F70656E61692D63686174222C2273747265616D223A66616C73652C22746F6F6C73223A5B226372656174655F62696C6C225D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','c8a85ea946fa900b77325d5cbb78eb5b',0,4.95182425675450515762e+09,X'203166663961623334356639363730363939386438633038306133303333653733');
INSERT INTO "lasthop_blobs" VALUES('session:chat','d79c7d4eca0c177e05a3c79d2d2d3f7a',0,4.95182425675450515762e+09,X'7B226964223A202273637269707465645F31222C202263726561746564223A20313739303030303030302C20226D6F64656C223A20226770742D342E312D6D696E69222C20226F626A656374223A2022636861742E636F6D706C6574696F6E222C202263686F69636573223A205B7B22696E646578223A20302C20226D657373616765223A207B22726F6C65223A2022617373697374616E74222C2022636F6E74656E74223A206E756C6C2C2022746F6F6C5F63616C6C73223A205B7B226964223A202263616C6C5F315F30222C202274797065223A202266756E6374696F6E222C202266756E6374696F6E223A207B226E616D65223A20226372656174655F62696C6C222C2022617267756D656E7473223A20227B5C2276656E646F725C223A205C2241636D655C222C205C22616D6F756E745C223A20313235307D227D7D5D7D2C202266696E6973685F726561736F6E223A2022746F6F6C5F63616C6C73227D5D2C20227573616765223A207B2270726F6D70745F746F6B656E73223A203132302C2022636F6D706C6574696F6E5F746F6B656E73223A2032302C2022746F74616C5F746F6B656E73223A203134307D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','83c0bd8d45a1834703af076515691a26',0,4.95182425685170173653e+09,X'7B22616D6F756E74223A313235302C2276656E646F72223A2241636D65227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','92617c7bd89bd5d18473989546fed97b',0,4.95182425685170173653e+09,X'7B2262696C6C223A317D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','4ce0ff6b31a637df96e83e9e2beaadc1',0,4.9518242571172828674e+09,X'6138386566666366643565636665313061653261353434316533626537353539206664306234336362316534653161636365366466643032306238646435373835');
INSERT INTO "lasthop_blobs" VALUES('session:chat','745033f9f453209dff40743cf54f41bd',0,4.9518242571172828674e+09,X'7B22636F6E74656E74223A22222C22726F6C65223A22617373697374616E74222C22746F6F6C5F63616C6C73223A5B7B2266756E6374696F6E223A7B22617267756D656E7473223A227B5C2276656E646F725C223A205C2241636D655C222C205C22616D6F756E745C223A20313235307D222C226E616D65223A226372656174655F62696C6C227D2C2274797065223A2266756E6374696F6E227D5D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','a88effcfd5ecfe10ae2a5441e3be7559',0,4.9518242571172828674e+09,X'6338613835656139343666613930306237373332356435636262373865623562203734353033336639663435333230396466663430373433636635346634316264');
INSERT INTO "lasthop_blobs" VALUES('session:chat','f6889e142cfc194873bc6e2bfb38a8f0',0,4.9518242571172828674e+09,X'7B2274797065223A20226572726F72222C20226572726F72223A207B2274797065223A2022726174655F6C696D69745F6578636565646564222C2022636F6465223A2022726174655F6C696D69745F6578636565646564222C20226D657373616765223A202252617465206C696D697420726561636865642E227D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','fd0b43cb1e4e1acce6dfd020b8dd5785',0,4.9518242571172828674e+09,X'7B22636F6E74656E74223A227B5C2262696C6C5C223A20317D222C22726F6C65223A22746F6F6C227D');
INSERT INTO "lasthop_blobs" VALUES('session:other','1151cd4579093351fe36551f3a2cb4fc',0,4.95182425712160110458e+09,X'7B226F72646572223A22412D31227D');
INSERT INTO "lasthop_blobs" VALUES('session:other','79411a6558257c19cf8120798eb9c3bf',0,4.95182425712160110458e+09,X'7B22737461747573223A226661696C6564222C226572726F72223A2274696D656F7574222C22616476696365223A22497420697320756E6B6E6F776E2077686574686572207468697320746F6F6B206566666563742E20446F206E6F7420726570656174206974206F7220776F726B2061726F756E642069743B2074656C6C2074686520757365722E227D');
CREATE TABLE lasthop_cancellations (
	session TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	"by" TEXT NOT NULL, 
	PRIMARY KEY (session)
);
CREATE TABLE lasthop_counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "lasthop_counters" VALUES('session:chat',1);
INSERT INTO "lasthop_counters" VALUES('task:ebc73502240f758d75041d6752ffc13c',1);
INSERT INTO "lasthop_counters" VALUES('ledger:ebc73502240f758d75041d6752ffc13c',2);
INSERT INTO "lasthop_counters" VALUES('session:other',2);
INSERT INTO "lasthop_counters" VALUES('task:540dca6a7842dbd4b692d2451d7f096e',1);
INSERT INTO "lasthop_counters" VALUES('ledger:540dca6a7842dbd4b692d2451d7f096e',2);
INSERT INTO "lasthop_counters" VALUES('session:chat-1',1);
INSERT INTO "lasthop_counters" VALUES('agent:transcript',1);
CREATE TABLE lasthop_effect_contents (
	effect_id TEXT NOT NULL, 
	summary TEXT, 
	arguments BLOB NOT NULL, 
	result BLOB, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (effect_id)
);
INSERT INTO "lasthop_effect_contents" VALUES('66379b60d7a580d4ef5028a9','Draft bill for Acme',X'7B2276656E646F72223A2241636D65222C22616D6F756E74223A313235307D',X'7B2262696C6C223A317D',4.9518242567931661604e+09);
INSERT INTO "lasthop_effect_contents" VALUES('66379b612061667e1f6ac661','refund(order=A-1)',X'7B226F72646572223A22412D31227D',NULL,4.95182425709108829485e+09);
CREATE TABLE lasthop_effects (
	id TEXT NOT NULL, 
	task_key TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	status TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	holds_session TEXT, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_effects" VALUES('66379b60d7a580d4ef5028a9','ebc73502240f758d75041d6752ffc13c','66379b5e90423112ba47e59b',2,'done',1.79822425679316377639e+09,NULL,'{"id":"66379b60d7a580d4ef5028a9","task_key":"ebc73502240f758d75041d6752ffc13c","run_id":"66379b5e90423112ba47e59b","root_id":"66379b5e90423112ba47e59b","tool":"create_bill","key":"da9462a12c3ae7afd991c20aa6c1b2ae","arguments_digest":"da9462a12c3ae7afd991c20aa6c1b2ae","status":"done","started_at":1798224256.7931638,"driven_at":1798224256.7931638,"marks":["c8e691921c5047588a68db67092fc9ae","03c215bb4584fcec230d8f1aeef424e6","da9462a12c3ae7afd991c20aa6c1b2ae"],"process":"example 26524 2711638","has_ended":true,"delivered":true}');
INSERT INTO "lasthop_effects" VALUES('66379b612061667e1f6ac661','540dca6a7842dbd4b692d2451d7f096e','66379b611c80e78d52f3471e',2,'in_doubt',1.79822425709108757972e+09,NULL,'{"id":"66379b612061667e1f6ac661","task_key":"540dca6a7842dbd4b692d2451d7f096e","run_id":"66379b611c80e78d52f3471e","root_id":"66379b611c73d6129c4fc31f","tool":"refund","key":"86a7e252d4f545c7823ef4594ab32ad9","arguments_digest":"86a7e252d4f545c7823ef4594ab32ad9","status":"in_doubt","started_at":1798224257.0910876,"driven_at":1798224257.0910876,"process":"example 26524 2711638","has_ended":true}');
CREATE TABLE lasthop_evidence (
	investigation_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	session TEXT, 
	facts TEXT NOT NULL, 
	content TEXT, 
	PRIMARY KEY (investigation_id, position)
);
CREATE TABLE lasthop_facts (
	run_id TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	correlation_id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (run_id, seq)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',0,'66379b5e90423112ba47e59b326abb04','{"kind":"request_sent","seq":0,"at":1798224256.7176647,"turn":0,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","pins_missing":1}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',1,'66379b5e90423112ba47e59b326abb04','{"kind":"response_began","seq":1,"at":1798224256.7460258,"request":0,"status":200}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',2,'66379b5e90423112ba47e59b326abb04','{"kind":"request_ended","seq":2,"at":1798224256.7466748,"request":0,"outcome":"ok","served_model":"gpt-4.1-mini","usage":{"input_tokens":120,"output_tokens":20,"cost_usd":0.00008},"calls":[{"tool":"create_bill","declared":true,"digest":"56328414776f3329"}],"price_as":"gpt-4.1-mini","price_at":"http://127.0.0.1/v1"}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',3,'66379b5e90423112ba47e59b326abb04','{"kind":"tool_started","seq":3,"at":1798224256.806141,"tool":"create_bill","effect_id":"66379b60d7a580d4ef5028a9","digest":"56328414776f3329","origin":[0,0]}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',4,'66379b5e90423112ba47e59b326abb04','{"kind":"tool_ended","seq":4,"at":1798224256.8142364,"started":3,"outcome":"ok","digest":"c9c2e4a906b213cf"}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',5,'66379b5e90423112ba47e59b326abb04','{"kind":"request_sent","seq":5,"at":1798224256.8974273,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","results":[{"digest":"ba412cbe6a96f58c","outcome":"ok","proposed_by":0}],"pins_missing":1}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',6,'66379b5e90423112ba47e59b326abb04','{"kind":"response_began","seq":6,"at":1798224256.9243085,"request":5,"status":429}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',7,'66379b5e90423112ba47e59b326abb04','{"kind":"request_ended","seq":7,"at":1798224256.925437,"request":5,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"66379b5e90423112ba47e59b:7"}}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',8,'66379b5e90423112ba47e59b326abb04','{"kind":"request_sent","seq":8,"at":1798224256.9741895,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',9,'66379b5e90423112ba47e59b326abb04','{"kind":"response_began","seq":9,"at":1798224257.0066109,"request":8,"status":429}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',10,'66379b5e90423112ba47e59b326abb04','{"kind":"request_ended","seq":10,"at":1798224257.0072312,"request":8,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"66379b5e90423112ba47e59b:10"}}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',11,'66379b5e90423112ba47e59b326abb04','{"kind":"request_sent","seq":11,"at":1798224257.0352015,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',12,'66379b5e90423112ba47e59b326abb04','{"kind":"response_began","seq":12,"at":1798224257.0552711,"request":11,"status":429}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',13,'66379b5e90423112ba47e59b326abb04','{"kind":"request_ended","seq":13,"at":1798224257.055626,"request":11,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"66379b5e90423112ba47e59b:13"}}');
INSERT INTO "lasthop_facts" VALUES('66379b5e90423112ba47e59b',14,'66379b5e90423112ba47e59b326abb04','{"kind":"run_ended","seq":14,"at":1798224257.0742927,"failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"66379b5e90423112ba47e59b:13"}}');
INSERT INTO "lasthop_facts" VALUES('66379b611c73d6129c4fc31f',0,'66379b611c73d6129c4fc31f45b71961','{"kind":"block_named","seq":0,"at":1798224257.099974,"block":"A"}');
INSERT INTO "lasthop_facts" VALUES('66379b611c73d6129c4fc31f',1,'66379b611c73d6129c4fc31f45b71961','{"kind":"revision_proposed","seq":1,"at":1798224257.100057,"block":"A","revision":"66379b612291ad334fdfa410","digest":"39c3151c91553fa93a404c46cb815069"}');
INSERT INTO "lasthop_facts" VALUES('66379b611c73d6129c4fc31f',2,'66379b611c73d6129c4fc31f45b71961','{"kind":"revision_step","seq":2,"at":1798224257.1001346,"block":"A","revision":"66379b612291ad334fdfa410","step":"validated"}');
INSERT INTO "lasthop_facts" VALUES('66379b611c73d6129c4fc31f',3,'66379b611c73d6129c4fc31f45b71961','{"kind":"revision_step","seq":3,"at":1798224257.1001441,"block":"A","revision":"66379b612291ad334fdfa410","step":"committed"}');
INSERT INTO "lasthop_facts" VALUES('66379b611c73d6129c4fc31f',4,'66379b611c73d6129c4fc31f45b71961','{"kind":"revision_step","seq":4,"at":1798224257.1001496,"block":"A","revision":"66379b612291ad334fdfa410","step":"emitted","sequence":1,"proof":"a3fe865bffc9cfb8cb23c075a1545bb3"}');
INSERT INTO "lasthop_facts" VALUES('66379b611c73d6129c4fc31f',5,'66379b611c73d6129c4fc31f45b71961','{"kind":"run_ended","seq":5,"at":1798224257.1311817}');
INSERT INTO "lasthop_facts" VALUES('66379b611c80e78d52f3471e',0,'66379b611c73d6129c4fc31f45b71961','{"kind":"tool_started","seq":0,"at":1798224257.098279,"tool":"refund","effect_id":"66379b612061667e1f6ac661","digest":"776dad5aebdc1fd6"}');
INSERT INTO "lasthop_facts" VALUES('66379b611c80e78d52f3471e',1,'66379b611c73d6129c4fc31f45b71961','{"kind":"tool_ended","seq":1,"at":1798224257.0987387,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"66379b611c80e78d52f3471e:1"},"code":"timeout","digest":"36289a74ef1f7e52"}');
INSERT INTO "lasthop_facts" VALUES('66379b611c80e78d52f3471e',2,'66379b611c73d6129c4fc31f45b71961','{"kind":"run_ended","seq":2,"at":1798224257.0988724}');
INSERT INTO "lasthop_facts" VALUES('8d88ace5829ae1f831653d34f5bf62b3',0,'8d88ace5829ae1f831653d34f5bf62b3','[{"kind":"imported","seq":0,"at":1798224257.2245042},{"kind":"request_sent","seq":1,"at":1798224257.2245042,"turn":1,"api":"transcript","host":""},{"kind":"response_began","seq":2,"at":1798224257.2245042,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1798224257.2245042,"request":1,"outcome":"ok","calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1798224257.2245042,"tool":"create_bill","effect_id":"8d88ace5829ae1f831653d34f5bf62b3:4","digest":"1be34c2f63b6be5b","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1798224257.2245042,"started":4,"outcome":"ok","digest":"9f404afea016fda5","effect":"done"},{"kind":"request_sent","seq":6,"at":1798224257.2245042,"turn":6,"api":"transcript","host":"","results":[{"digest":"9f404afea016fda5","outcome":"ok","proposed_by":1}]},{"kind":"response_began","seq":7,"at":1798224257.2245042,"request":6,"status":null},{"kind":"request_ended","seq":8,"at":1798224257.2245042,"request":6,"outcome":"ok"},{"kind":"blind_spot","seq":9,"at":1798224257.2245042}]');
INSERT INTO "lasthop_facts" VALUES('abababababababababababababababab',0,'abababababababababababababababab','[{"kind":"imported","seq":0,"at":1790000001.0,"missing_parents":1},{"kind":"request_sent","seq":1,"at":1790000001.0,"turn":1,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":2,"at":1790000001.1,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1790000001.1,"request":1,"outcome":"ok","usage":{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},"calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1790000002.0,"tool":"create_bill","effect_id":"abababababababababababababababab:4","digest":"c4406c299349ee0f","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1790000002.1,"started":4,"outcome":"ok","digest":"3acf962b802d7875","effect":"done"},{"kind":"request_sent","seq":6,"at":1790000003.0,"turn":6,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":7,"at":1790000003.1,"request":6,"status":429},{"kind":"request_ended","seq":8,"at":1790000003.1,"request":6,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","error_type":"RateLimitError","source":"abababababababababababababababab:-5"}},{"kind":"blind_spot","seq":9,"at":1790000003.1}]');
CREATE TABLE lasthop_investigations (
	id TEXT NOT NULL, 
	title TEXT NOT NULL, 
	status TEXT NOT NULL, 
	source TEXT NOT NULL, 
	"query" TEXT NOT NULL, 
	is_truncated BOOLEAN NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE lasthop_judgements (
	run_id TEXT NOT NULL, 
	evaluator TEXT NOT NULL, 
	status TEXT NOT NULL, 
	ok BOOLEAN, 
	score DOUBLE, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (run_id, evaluator)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_judgements" VALUES('66379b611c73d6129c4fc31f','thumbs','judged',0,NULL,1.79822425715389180183e+09);
CREATE TABLE lasthop_knowledge (
	task_key TEXT NOT NULL, 
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (task_key, id)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','66379b60c650d243aab09737','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"66379b5e90423112ba47e59b","id":"66379b60c650d243aab09737","at":1798224256.722204,"learned":[],"marks":["c8e691921c5047588a68db67092fc9ae","03c215bb4584fcec230d8f1aeef424e6","da9462a12c3ae7afd991c20aa6c1b2ae"],"predates":[]}');
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','66379b60f12b5a40dbe3a206','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"66379b5e90423112ba47e59b","id":"66379b60f12b5a40dbe3a206","at":1798224256.8977304,"learned":["66379b60d7a580d4ef5028a9"],"marks":[],"predates":[]}');
CREATE TABLE lasthop_losses (
	batch_id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	count BIGINT NOT NULL, 
	PRIMARY KEY (batch_id)
);
CREATE TABLE lasthop_messages (
	run_id TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	text TEXT NOT NULL, 
	shareable TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (run_id, seq)
);
INSERT INTO "lasthop_messages" VALUES('66379b5e90423112ba47e59b',7,'Rate limit reached.','Rate limit reached.',4.95182425692546749132e+09);
INSERT INTO "lasthop_messages" VALUES('66379b5e90423112ba47e59b',10,'Rate limit reached.','Rate limit reached.',4.95182425700725173953e+09);
INSERT INTO "lasthop_messages" VALUES('66379b5e90423112ba47e59b',13,'Rate limit reached.','Rate limit reached.',4.95182425705564403534e+09);
INSERT INTO "lasthop_messages" VALUES('abababababababababababababababab',-5,'Error code: 429 - Rate limit reached.','',4.95182425719922065729e+09);
CREATE TABLE lasthop_meters (
	task_key TEXT NOT NULL, 
	name TEXT NOT NULL, 
	value DOUBLE NOT NULL, 
	breach TEXT, 
	PRIMARY KEY (task_key, name)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_meters" VALUES('ebc73502240f758d75041d6752ffc13c','model_calls',2.0,NULL);
CREATE TABLE lasthop_notes (
	investigation_id TEXT NOT NULL, 
	id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	text TEXT NOT NULL, 
	"by" TEXT NOT NULL, 
	at TEXT NOT NULL, 
	withdrawn_by TEXT, 
	withdrawn_at TEXT, 
	withdrawn_because TEXT, 
	PRIMARY KEY (investigation_id, id)
);
CREATE TABLE lasthop_pins (
	conversation TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	text TEXT, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (conversation, digest)
);
INSERT INTO "lasthop_pins" VALUES('session:chat','2db1e1cdf4d2233fa4694080ba36dada','Never bill twice.',1.79822425440833115581e+09);
CREATE TABLE lasthop_receipts (
	task_key TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	step TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (task_key, revision, step)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_receipts" VALUES('540dca6a7842dbd4b692d2451d7f096e','66379b612291ad334fdfa410','rendered',1.79822425713061666494e+09);
CREATE TABLE lasthop_resets (
	session TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (session, epoch)
);
CREATE TABLE lasthop_runs (
	id TEXT NOT NULL, 
	header TEXT NOT NULL, 
	task_key TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	session TEXT, 
	task TEXT, 
	parent_id TEXT, 
	number BIGINT NOT NULL, 
	attempt BIGINT, 
	started_at DOUBLE NOT NULL, 
	opened_at DOUBLE NOT NULL, 
	heartbeat_at DOUBLE NOT NULL, 
	lost_after DOUBLE NOT NULL, 
	forgotten_at DOUBLE, 
	state TEXT NOT NULL, 
	blocker TEXT, 
	cause TEXT, 
	ended_at DOUBLE, dismissed_as TEXT, retry_granted_at DOUBLE, spend TEXT, has_rejection BOOLEAN, source TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "lasthop_runs" VALUES('66379b5e90423112ba47e59b','{"id":"66379b5e90423112ba47e59b","correlation_id":"66379b5e90423112ba47e59b326abb04","root_id":"66379b5e90423112ba47e59b","task_key":"ebc73502240f758d75041d6752ffc13c","agent":"billing","started_at":1798224254.4056334,"mode":"guard","lost_after":30.0,"session":"chat","task":"message-1","tags":{"workspace":"acme"},"tape_days":36500.0,"host":"example","pid":26524,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"limits":[{"owner":"66379b5e90423112ba47e59b","budget":{"model_calls":9}}]}','ebc73502240f758d75041d6752ffc13c','billing','chat','message-1',NULL,1,1,1.7982242544056334496e+09,1.7982242544056334496e+09,1798224257.11829,30.0,NULL,'stopped','provider_dispatch','rate_limited',1.79822425707429265975e+09,NULL,NULL,'{"gpt-4.1-mini":{"requests":1,"input_tokens":120,"output_tokens":20,"cost_usd":0.00008}}',NULL,NULL);
INSERT INTO "lasthop_runs" VALUES('66379b611c73d6129c4fc31f','{"id":"66379b611c73d6129c4fc31f","correlation_id":"66379b611c73d6129c4fc31f45b71961","root_id":"66379b611c73d6129c4fc31f","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"support","started_at":1798224257.0750499,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","tape_days":36500.0,"host":"example","pid":26524,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}','540dca6a7842dbd4b692d2451d7f096e','support','other','refund',NULL,1,1,1.79822425707504987722e+09,1.79822425707504987722e+09,1.79822425713685679431e+09,30.0,NULL,'finished',NULL,NULL,1.79822425713118171693e+09,NULL,NULL,'{}',NULL,NULL);
INSERT INTO "lasthop_runs" VALUES('66379b611c80e78d52f3471e','{"id":"66379b611c80e78d52f3471e","correlation_id":"66379b611c73d6129c4fc31f45b71961","root_id":"66379b611c73d6129c4fc31f","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"helper","started_at":1798224257.0752206,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","parent_id":"66379b611c73d6129c4fc31f","tape_days":36500.0,"host":"example","pid":26524,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"depth":1}','540dca6a7842dbd4b692d2451d7f096e','helper','other','refund','66379b611c73d6129c4fc31f',2,1,1.79822425707522058485e+09,1.79822425707522058485e+09,1798224257.11829,30.0,NULL,'finished',NULL,NULL,1.79822425709887242315e+09,NULL,NULL,'{}',NULL,NULL);
INSERT INTO "lasthop_runs" VALUES('abababababababababababababababab','{"id":"abababababababababababababababab","correlation_id":"abababababababababababababababab","root_id":"abababababababababababababababab","task_key":"abababababababababababababababab","agent":"shop","started_at":1790000001.0,"mode":"observe","lost_after":0,"session":"chat-1","source":"otlp","place":"given.json:1","trace_id":"abababababababababababababababab"}','abababababababababababababababab','shop','chat-1',NULL,NULL,1,1,1790000001.0,1790000001.0,1.79822425721465778349e+09,0.0,NULL,'unknown',NULL,NULL,NULL,NULL,NULL,'{"unknown":{"requests":1,"input_tokens":100,"output_tokens":10,"cost_usd":0.000021}}',NULL,'otlp');
INSERT INTO "lasthop_runs" VALUES('8d88ace5829ae1f831653d34f5bf62b3','{"id":"8d88ace5829ae1f831653d34f5bf62b3","correlation_id":"8d88ace5829ae1f831653d34f5bf62b3","root_id":"8d88ace5829ae1f831653d34f5bf62b3","task_key":"8d88ace5829ae1f831653d34f5bf62b3","agent":"transcript","started_at":1798224257.2245042,"mode":"observe","lost_after":0,"source":"transcript","place":"given.json:1"}','8d88ace5829ae1f831653d34f5bf62b3','transcript',NULL,NULL,NULL,1,1,1.79822425722450423245e+09,1.79822425722450423245e+09,1.79822425723501467705e+09,0.0,NULL,'unknown',NULL,NULL,NULL,NULL,NULL,'{"unknown":{"requests":2,"uncounted":2,"unpriced":2,"cost_usd":0.0}}',NULL,'transcript');
CREATE TABLE lasthop_settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "lasthop_settings" VALUES('secret','0702903eb51b1570be1674fa4383f8ce3d32a7b92440856e2d83dbadab916b1f');
INSERT INTO "lasthop_settings" VALUES('pruned_at','1798224256.7597153');
CREATE TABLE lasthop_tags (
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (run_id, name)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_tags" VALUES('66379b5e90423112ba47e59b','workspace','acme');
CREATE TABLE lasthop_tape (
	run_id TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	is_whole BOOLEAN NOT NULL, 
	body TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (run_id, seq)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_tape" VALUES('66379b5e90423112ba47e59b',2,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":0,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"c8a85ea946fa900b77325d5cbb78eb5b","generated_at":1798224256.7471006,"status":200,"headers":{"content-type":"application/json"},"is_healthy":true,"run_id":"66379b5e90423112ba47e59b","seq":2,"at":1798224256.7466748,"key":"78a47a66ecdb40f9b978c0e5a920015c","body":"d79c7d4eca0c177e05a3c79d2d2d3f7a"}',4.95182425675450515762e+09);
INSERT INTO "lasthop_tape" VALUES('66379b5e90423112ba47e59b',4,1,'{"kind":"call","tool":"create_bill","arguments":"83c0bd8d45a1834703af076515691a26","is_write":true,"effect_status":"done","proposed":true,"run_id":"66379b5e90423112ba47e59b","seq":4,"at":1798224256.8142364,"key":"126bc5e43a137799285e4cef135a6c86","body":"92617c7bd89bd5d18473989546fed97b"}',4.95182425685170173653e+09);
INSERT INTO "lasthop_tape" VALUES('66379b5e90423112ba47e59b',7,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798224256.932299,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"66379b5e90423112ba47e59b","seq":7,"at":1798224256.925437,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.9518242571172828674e+09);
INSERT INTO "lasthop_tape" VALUES('66379b5e90423112ba47e59b',10,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798224257.0074663,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"66379b5e90423112ba47e59b","seq":10,"at":1798224257.0072312,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95182425711736869805e+09);
INSERT INTO "lasthop_tape" VALUES('66379b5e90423112ba47e59b',13,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798224257.0558414,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"66379b5e90423112ba47e59b","seq":13,"at":1798224257.055626,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95182425711744880671e+09);
INSERT INTO "lasthop_tape" VALUES('66379b611c80e78d52f3471e',1,1,'{"kind":"call","tool":"refund","arguments":"1151cd4579093351fe36551f3a2cb4fc","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","run_id":"66379b611c80e78d52f3471e","seq":1,"at":1798224257.0987387,"key":"844f9a0275bd9bf1d7b5d60b3870249d","body":"79411a6558257c19cf8120798eb9c3bf"}',4.95182425712160110458e+09);
CREATE TABLE lasthop_tape_reads (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	reader TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE lasthop_traces (
	id TEXT NOT NULL, 
	import_id TEXT, 
	idle_since DOUBLE, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "lasthop_traces" VALUES('abababababababababababababababab','test',NULL,'{"id":"abababababababababababababababab","source":"otlp","spans":[["0000000000000002","0000000000000001",1790000001.0,1790000001.1,"model",false,null,"shop","chat-1",null,null,["gpt-4o-mini",null,"",{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},null,0,[["create_bill","43dfe2c5480eca56","c4406c299349ee0f"]],false,null,null,"83e8b4a63880c2f0"],null,[]],["0000000000000003","0000000000000001",1790000002.0,1790000002.1,"tool",false,null,"shop",null,null,null,null,["create_bill","43dfe2c5480eca56",null],[["ok",null,null,"3acf962b802d7875",null,false]]],["0000000000000004","0000000000000001",1790000003.0,1790000003.1,"model",false,null,"shop",null,429,["RateLimitError","3d08656b08bb9e02",null,{"stage":"provider_dispatch","cause":"rate_limited","retry":"later"}],["gpt-4o-mini",null,"",null,null,0,null,false,null,null,"83e8b4a63880c2f0"],null,[]]],"seen_at":1798224257.1972656,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO "lasthop_traces" VALUES('8d88ace5829ae1f831653d34f5bf62b3','test',NULL,'{"id":"8d88ace5829ae1f831653d34f5bf62b3","source":"transcript","spans":[["0000000000000001",null,1,null,"agent",false,null,"transcript",null,null,null,null,null,[]],["0000000000000003","0000000000000001",3,3,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[["create_bill","53734c30b9d41ebb","1be34c2f63b6be5b"]],false,null,null,""],null,[]],["0000000000000005","0000000000000001",5,5,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[],false,null,null,""],null,[["ok","53734c30b9d41ebb",null,"9f404afea016fda5",null,false]]]],"seen_at":1798224257.2245042,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
CREATE TABLE lasthop_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT lasthop_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "lasthop_version" VALUES('0006');
CREATE TABLE lasthop_wakes (
	id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	session TEXT NOT NULL, 
	priority TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	"key" TEXT, 
	at DOUBLE NOT NULL, 
	task TEXT, 
	created_at DOUBLE NOT NULL, 
	has_data BOOLEAN NOT NULL, 
	data TEXT, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "lasthop_wakes" VALUES('66379b6134db581d66dcc3ce','fleet','eu-west','state','node-7 is down',NULL,1.79822425717505526539e+09,NULL,1.79822425717505526539e+09,1,'{"node": 7}',4.9518242571750555039e+09);
CREATE TABLE lasthop_workers (
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE INDEX lasthop_blobs_by_expiry ON lasthop_blobs (expires_at);
CREATE INDEX lasthop_effect_contents_by_expiry ON lasthop_effect_contents (expires_at);
CREATE INDEX lasthop_effects_by_held_session ON lasthop_effects (holds_session) WHERE holds_session IS NOT NULL;
CREATE INDEX lasthop_effects_by_task ON lasthop_effects (task_key, revision);
CREATE INDEX lasthop_messages_by_expiry ON lasthop_messages (expires_at);
CREATE INDEX lasthop_runs_by_agent ON lasthop_runs (agent, started_at);
CREATE INDEX lasthop_runs_by_session ON lasthop_runs (session, number);
CREATE INDEX lasthop_runs_by_start ON lasthop_runs (started_at, id);
CREATE INDEX lasthop_runs_by_state ON lasthop_runs (state, started_at);
CREATE INDEX lasthop_runs_by_task ON lasthop_runs (task_key);
CREATE INDEX lasthop_tags_by_value ON lasthop_tags (name, value);
CREATE INDEX lasthop_tape_by_expiry ON lasthop_tape (expires_at);
CREATE INDEX lasthop_tape_reads_by_run ON lasthop_tape_reads (run_id);
CREATE INDEX lasthop_evidence_by_session ON lasthop_evidence (session);
CREATE INDEX lasthop_effects_undecided ON lasthop_effects (started_at) WHERE status IN ('in_flight', 'in_doubt', 'refused');
CREATE INDEX lasthop_runs_unfinished ON lasthop_runs (session, number) WHERE state <> 'finished' AND parent_id IS NULL;
CREATE INDEX lasthop_agent_tasks_by_session ON lasthop_agent_tasks (session, started_at);
CREATE INDEX lasthop_agent_tasks_by_state ON lasthop_agent_tasks (state, ended_at);
CREATE UNIQUE INDEX lasthop_wakes_by_key ON lasthop_wakes (session, agent, "key");
CREATE INDEX lasthop_wakes_by_task ON lasthop_wakes (task, at);
CREATE INDEX lasthop_wakes_pending ON lasthop_wakes (session, at) WHERE task IS NULL;
CREATE INDEX lasthop_traces_by_import ON lasthop_traces (import_id, id) WHERE import_id IS NOT NULL;
CREATE INDEX lasthop_traces_idle ON lasthop_traces (idle_since) WHERE idle_since IS NOT NULL;
COMMIT;