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
INSERT INTO "lasthop_blobs" VALUES('session:chat','072a4e665c465cda6646b076b4a8fb4b',0,4.95228471238940238944e+09,X'203062646332393265613735333131306535613238396263626434663462643935');
INSERT INTO "lasthop_blobs" VALUES('session:chat','0bdc292ea753110e5a289bcbd4f4bd95',0,4.95228471238940238944e+09,X'7B22636F6E74656E74223A2242696C6C2E222C22726F6C65223A2275736572227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','14c3485ba5833ecee5447e9bdc136835',0,4.95228471238960456842e+09,X'7B22636F6E74656E74223A227B5C226661696C65645C223A205C226E6F745F666F756E645C227D222C22726F6C65223A22746F6F6C227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','2503bec6672db8a9dc340550305d6031',0,4.95228471238960456842e+09,X'3037326134653636356334363563646136363436623037366234613866623462203931626131663135376262666436343036313362336163303766643862653832');
INSERT INTO "lasthop_blobs" VALUES('session:chat','3ea869f344a8d668800ddbad41e735d4',0,4.95228471238960456842e+09,X'7B226964223A202273637269707465645F3133222C202263726561746564223A20313739303030303030302C20226D6F64656C223A20226770742D342E312D6D696E69222C20226F626A656374223A2022636861742E636F6D706C6574696F6E222C202263686F69636573223A205B7B22696E646578223A20302C20226D657373616765223A207B22726F6C65223A2022617373697374616E74222C2022636F6E74656E74223A206E756C6C2C2022746F6F6C5F63616C6C73223A205B7B226964223A202263616C6C5F31335F30222C202274797065223A202266756E6374696F6E222C202266756E6374696F6E223A207B226E616D65223A20226372656174655F62696C6C222C2022617267756D656E7473223A20227B5C2276656E646F725C223A205C2241636D655C222C205C22616D6F756E745C223A20313235307D227D7D5D7D2C202266696E6973685F726561736F6E223A2022746F6F6C5F63616C6C73227D5D2C20227573616765223A207B2270726F6D70745F746F6B656E73223A203132302C2022636F6D706C6574696F6E5F746F6B656E73223A2032302C2022746F74616C5F746F6B656E73223A203134307D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','41f930d13283e8bf2664ee0364fee44f',0,4.95228471238946533214e+09,X'7B2276656E646F72223A2241636D65227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','4a757fd8c4fd6943517225463c857a48',0,4.95228471238940238944e+09,X'7B22617069223A226F70656E61692D63686174222C2273747265616D223A66616C73652C22746F6F6C73223A5B5D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','84d68679e05704b0cf8bd5663a237e40',0,4.95228471238940238944e+09,X'7B226964223A202273637269707465645F3132222C202263726561746564223A20313739303030303030302C20226D6F64656C223A20226770742D342E312D6D696E69222C20226F626A656374223A2022636861742E636F6D706C6574696F6E222C202263686F69636573223A205B7B22696E646578223A20302C20226D657373616765223A207B22726F6C65223A2022617373697374616E74222C2022636F6E74656E74223A206E756C6C2C2022746F6F6C5F63616C6C73223A205B7B226964223A202263616C6C5F31325F30222C202274797065223A202266756E6374696F6E222C202266756E6374696F6E223A207B226E616D65223A202266696E645F76656E646F72222C2022617267756D656E7473223A20227B5C2276656E646F725C223A205C2241636D655C227D227D7D5D7D2C202266696E6973685F726561736F6E223A2022746F6F6C5F63616C6C73227D5D2C20227573616765223A207B2270726F6D70745F746F6B656E73223A203132302C2022636F6D706C6574696F6E5F746F6B656E73223A2032302C2022746F74616C5F746F6B656E73223A203134307D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','91ba1f157bbfd640613b3ac07fd8be82',0,4.95228471238960456842e+09,X'7B22726F6C65223A22617373697374616E74222C22746F6F6C5F63616C6C73223A5B7B2266756E6374696F6E223A7B22617267756D656E7473223A227B5C2276656E646F725C223A205C2241636D655C227D222C226E616D65223A2266696E645F76656E646F72227D2C2274797065223A2266756E6374696F6E227D5D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','9aa1a5321d770b1f0a99dd4e0190fea4',0,4.95228471238960456842e+09,X'3235303362656336363732646238613964633334303535303330356436303331203134633334383562613538333365636565353434376539626463313336383335');
INSERT INTO "lasthop_blobs" VALUES('session:chat','bab1e92593d197490eadd7972e9d1354',0,4.95228471238946533214e+09,X'7B22636C6173736573223A5B226C617374686F702E5F72756E74696D652E746F6F6C732E726573756C74733A546F6F6C4572726F72222C226C617374686F702E5F66616374732E6572726F72733A4C617374686F704572726F72222C226275696C74696E733A457863657074696F6E222C226275696C74696E733A42617365457863657074696F6E222C226275696C74696E733A6F626A656374225D2C2261726773223A5B226E6F745F666F756E64222C224E6F20737563682076656E646F722E225D2C2261747472696275746573223A7B22636F6465223A226E6F745F666F756E64222C226D657373616765223A224E6F20737563682076656E646F722E222C226170706C696564223A6E756C6C2C2272657472795F61667465725F73223A6E756C6C7D2C2274657874223A226E6F745F666F756E643A204E6F20737563682076656E646F722E222C2269735F6C6F737379223A66616C73657D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','7a9854b0f90880d6cad9f61d86c0c1ec',0,4.95228471242511463163e+09,X'3765343739343837386663336334653734383331333666383462383862663361206664306234336362316534653161636365366466643032306238646435373835');
INSERT INTO "lasthop_blobs" VALUES('session:chat','7e4794878fc3c4e7483136f84b88bf3a',0,4.95228471242511463163e+09,X'3961613161353332316437373062316630613939646434653031393066656134206562626532303034373638663634653665366131656435303064323139306565');
INSERT INTO "lasthop_blobs" VALUES('session:chat','83c0bd8d45a1834703af076515691a26',0,4.95228471242493724835e+09,X'7B22616D6F756E74223A313235302C2276656E646F72223A2241636D65227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','92617c7bd89bd5d18473989546fed97b',0,4.95228471242493724835e+09,X'7B2262696C6C223A317D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','ebbe2004768f64e6e6a1ed500d2190ee',0,4.95228471242511463163e+09,X'7B22726F6C65223A22617373697374616E74222C22746F6F6C5F63616C6C73223A5B7B2266756E6374696F6E223A7B22617267756D656E7473223A227B5C2276656E646F725C223A205C2241636D655C222C205C22616D6F756E745C223A20313235307D222C226E616D65223A226372656174655F62696C6C227D2C2274797065223A2266756E6374696F6E227D5D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','f6889e142cfc194873bc6e2bfb38a8f0',0,4.95228471242511463163e+09,X'7B2274797065223A20226572726F72222C20226572726F72223A207B2274797065223A2022726174655F6C696D69745F6578636565646564222C2022636F6465223A2022726174655F6C696D69745F6578636565646564222C20226D657373616765223A202252617465206C696D697420726561636865642E227D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','fd0b43cb1e4e1acce6dfd020b8dd5785',0,4.95228471242511463163e+09,X'7B22636F6E74656E74223A227B5C2262696C6C5C223A20317D222C22726F6C65223A22746F6F6C227D');
CREATE TABLE lasthop_cancellations (
	session TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	"by" TEXT NOT NULL, 
	PRIMARY KEY (session)
);
CREATE TABLE lasthop_cost_sheets (
	day BIGINT NOT NULL, 
	agent TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (day, agent)
)
 WITHOUT ROWID

;
CREATE TABLE lasthop_counters (
	name TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "lasthop_counters" VALUES('session:chat',1);
INSERT INTO "lasthop_counters" VALUES('task:ebc73502240f758d75041d6752ffc13c',1);
INSERT INTO "lasthop_counters" VALUES('ledger:ebc73502240f758d75041d6752ffc13c',1048577);
CREATE TABLE lasthop_deliveries (
	destination TEXT NOT NULL, 
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE, 
	attempts INTEGER NOT NULL, 
	is_claimed BOOLEAN NOT NULL, 
	PRIMARY KEY (destination, id)
);
CREATE TABLE lasthop_destinations (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	gatherings TEXT NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	delivered_at DOUBLE, 
	failing_since DOUBLE, 
	error TEXT, 
	PRIMARY KEY (id)
);
CREATE TABLE lasthop_effect_contents (
	effect_id TEXT NOT NULL, 
	summary TEXT, 
	arguments BLOB NOT NULL, 
	result BLOB, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (effect_id)
);
INSERT INTO "lasthop_effect_contents" VALUES('663e4eb584a486cc48daf320','Draft bill for Acme',X'7B2276656E646F72223A2241636D65222C22616D6F756E74223A313235307D',X'7B2262696C6C223A317D',4.95228471239489555352e+09);
CREATE TABLE lasthop_effects (
	id TEXT NOT NULL, 
	task_key TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	status TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	holds_session TEXT, 
	body TEXT NOT NULL, is_swept BOOLEAN, 
	PRIMARY KEY (id)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_effects" VALUES('663e4eb584a486cc48daf320','ebc73502240f758d75041d6752ffc13c','663e4eb52d4f8ddd040a913b',1048577,'done',1.79868471239489388464e+09,NULL,'{"id":"663e4eb584a486cc48daf320","task_key":"ebc73502240f758d75041d6752ffc13c","run_id":"663e4eb52d4f8ddd040a913b","root_id":"663e4eb52d4f8ddd040a913b","tool":"create_bill","key":"a67e52a8fed973aeea13b4fd8cd78f91","arguments_digest":"a67e52a8fed973aeea13b4fd8cd78f91","status":"done","started_at":1798684712.394894,"driven_at":1798684712.394894,"marks":["7235827e7042c25e744127357e4381ff","2d6c506509f1e74620ae7800ed65f582","a67e52a8fed973aeea13b4fd8cd78f91"],"process":"example 8470 64502","has_ended":true,"delivered":true,"origin":"tests.support.billing:Billing.__init__.<locals>.create_bill"}',NULL);
CREATE TABLE lasthop_events (
	position BIGINT NOT NULL, 
	id TEXT NOT NULL, 
	type TEXT NOT NULL, 
	agent TEXT, 
	added_at DOUBLE NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (position)
);
CREATE TABLE lasthop_evidence (
	investigation_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	session TEXT, 
	facts TEXT NOT NULL, 
	content TEXT, run_id TEXT, task TEXT, error_id TEXT, fingerprint TEXT, 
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
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',0,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_sent","seq":0,"at":1798684712.3423886,"turn":0,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","messages":1}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',1,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"response_began","seq":1,"at":1798684712.3648543,"request":0,"status":200}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',2,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_ended","seq":2,"at":1798684712.3659089,"request":0,"outcome":"ok","served_model":"gpt-4.1-mini","usage":{"input_tokens":120,"output_tokens":20,"cost_usd":0.00008},"calls":[{"tool":"find_vendor","declared":true,"digest":"7eaa304fbaf11756"}],"price_as":"gpt-4.1-mini","price_at":"http://127.0.0.1/v1"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',3,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"tool_started","seq":3,"at":1798684712.3796513,"tool":"find_vendor","digest":"7eaa304fbaf11756","origin":[0,0]}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',4,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"tool_ended","seq":4,"at":1798684712.3797424,"started":3,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","error_type":"ToolError","location":"own_classes.py:85","source":"663e4eb52d4f8ddd040a913b:4"},"code":"not_found","digest":"4e6e1e2f4127c600"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',5,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_sent","seq":5,"at":1798684712.3813426,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","results":[{"digest":"71901d4898b59e5c","outcome":"ok","proposed_by":0}],"messages":3}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',6,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"response_began","seq":6,"at":1798684712.3878381,"request":5,"status":200}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',7,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_ended","seq":7,"at":1798684712.3881958,"request":5,"outcome":"ok","served_model":"gpt-4.1-mini","usage":{"input_tokens":120,"output_tokens":20,"cost_usd":0.00008},"calls":[{"tool":"create_bill","declared":true,"digest":"6e08e086dcc6cbbc"}],"price_as":"gpt-4.1-mini","price_at":"http://127.0.0.1/v1"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',8,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"tool_started","seq":8,"at":1798684712.4074018,"tool":"create_bill","effect_id":"663e4eb584a486cc48daf320","digest":"6e08e086dcc6cbbc","origin":[5,0]}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',9,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"tool_ended","seq":9,"at":1798684712.4079564,"started":8,"outcome":"ok","digest":"c726c000a4c204b9"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',10,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_sent","seq":10,"at":1798684712.4091737,"turn":10,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","results":[{"digest":"c60435ff5e3d7059","outcome":"ok","proposed_by":5}],"messages":5}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',11,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"response_began","seq":11,"at":1798684712.409972,"request":10,"status":429}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',12,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_ended","seq":12,"at":1798684712.4102056,"request":10,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb52d4f8ddd040a913b:12"}}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',13,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_sent","seq":13,"at":1798684712.4122484,"turn":10,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","messages":5}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',14,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"response_began","seq":14,"at":1798684712.4129276,"request":13,"status":429}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',15,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_ended","seq":15,"at":1798684712.4131424,"request":13,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb52d4f8ddd040a913b:15"}}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',16,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_sent","seq":16,"at":1798684712.4151452,"turn":10,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","messages":5}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',17,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"response_began","seq":17,"at":1798684712.4158175,"request":16,"status":429}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',18,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"request_ended","seq":18,"at":1798684712.416017,"request":16,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb52d4f8ddd040a913b:18"}}');
INSERT INTO "lasthop_facts" VALUES('663e4eb52d4f8ddd040a913b',19,'663e4eb52d4f8ddd040a913bd0102a43','{"kind":"run_ended","seq":19,"at":1798684712.4195065,"failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb52d4f8ddd040a913b:18"}}');
CREATE TABLE lasthop_findings (
	run_id TEXT NOT NULL, 
	code TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	PRIMARY KEY (run_id, code)
)
 WITHOUT ROWID

;
CREATE TABLE lasthop_folded_tasks (
	task_key TEXT NOT NULL, 
	alive_until DOUBLE, 
	body TEXT NOT NULL, 
	PRIMARY KEY (task_key)
)
 WITHOUT ROWID

;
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
	at DOUBLE NOT NULL, is_folded BOOLEAN, 
	PRIMARY KEY (run_id, evaluator)
)
 WITHOUT ROWID

;
CREATE TABLE lasthop_knowledge (
	task_key TEXT NOT NULL, 
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (task_key, id)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','663e4eb57939e86042b72184','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663e4eb52d4f8ddd040a913b","id":"663e4eb57939e86042b72184","at":1798684712.3424346,"learned":[],"marks":["e94f713cb34ec11f8022a6711268b7e7","62bff4acbefb0d274a1a0ed8a1d060f3","576f0490eddabb8c51a1a204aae4d756"],"predates":[]}');
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','663e4eb582bc84130a6e5f7e','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663e4eb52d4f8ddd040a913b","id":"663e4eb582bc84130a6e5f7e","at":1798684712.381395,"learned":[],"marks":["7235827e7042c25e744127357e4381ff","2d6c506509f1e74620ae7800ed65f582","a67e52a8fed973aeea13b4fd8cd78f91"],"predates":[]}');
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','663e4eb589879cce64f19985','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663e4eb52d4f8ddd040a913b","id":"663e4eb589879cce64f19985","at":1798684712.4092307,"learned":["663e4eb584a486cc48daf320"],"marks":[],"predates":[]}');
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
INSERT INTO "lasthop_messages" VALUES('663e4eb52d4f8ddd040a913b',4,'not_found: No such vendor.','not_found: No such ….',4.95228471237981128678e+09);
INSERT INTO "lasthop_messages" VALUES('663e4eb52d4f8ddd040a913b',12,'Rate limit reached.','Rate limit reached.',4.95228471241021347059e+09);
INSERT INTO "lasthop_messages" VALUES('663e4eb52d4f8ddd040a913b',15,'Rate limit reached.','Rate limit reached.',4.95228471241314887989e+09);
INSERT INTO "lasthop_messages" VALUES('663e4eb52d4f8ddd040a913b',18,'Rate limit reached.','Rate limit reached.',4.95228471241602325424e+09);
CREATE TABLE lasthop_meters (
	task_key TEXT NOT NULL, 
	name TEXT NOT NULL, 
	value DOUBLE NOT NULL, 
	breach TEXT, 
	PRIMARY KEY (task_key, name)
)
 WITHOUT ROWID

;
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
CREATE TABLE lasthop_receipts (
	task_key TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	step TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (task_key, revision, step)
)
 WITHOUT ROWID

;
CREATE TABLE lasthop_resets (
	session TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (session, epoch)
);
CREATE TABLE lasthop_run_counts (
	step_s INTEGER NOT NULL, 
	bucket BIGINT NOT NULL, 
	agent TEXT NOT NULL, 
	state TEXT NOT NULL, 
	blocker TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	runs BIGINT NOT NULL, 
	PRIMARY KEY (step_s, bucket, agent, state, blocker, cause)
)
 WITHOUT ROWID

;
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
	ended_at DOUBLE, dismissed_as TEXT, retry_granted_at DOUBLE, spend TEXT, has_rejection BOOLEAN, source TEXT, is_folded BOOLEAN, dismissed_at DOUBLE, is_swept BOOLEAN, heard_at_number BIGINT, lost_at_number BIGINT, 
	PRIMARY KEY (id)
);
INSERT INTO "lasthop_runs" VALUES('663e4eb52d4f8ddd040a913b','{"id":"663e4eb52d4f8ddd040a913b","correlation_id":"663e4eb52d4f8ddd040a913bd0102a43","root_id":"663e4eb52d4f8ddd040a913b","task_key":"ebc73502240f758d75041d6752ffc13c","agent":"billing","started_at":1798684712.0315228,"mode":"guard","lost_after":30.0,"session":"chat","task":"message-1","tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}','ebc73502240f758d75041d6752ffc13c','billing','chat','message-1',NULL,1,1,1.79868471203152275085e+09,1.79868471203152275085e+09,1.79868471242552161216e+09,30.0,NULL,'stopped','provider_dispatch','rate_limited',1.79868471241950654984e+09,NULL,NULL,'{"gpt-4.1-mini":{"requests":2,"input_tokens":240,"output_tokens":40,"cost_usd":0.00016}}',NULL,NULL,NULL,NULL,NULL,1,NULL);
CREATE TABLE lasthop_settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "lasthop_settings" VALUES('secret','7eddee2c7334071d06b643f75e2847b8b10612d9b587107809f3e4d622e137b0');
INSERT INTO "lasthop_settings" VALUES('folding','its row is the lock');
INSERT INTO "lasthop_settings" VALUES('events_since','0');
INSERT INTO "lasthop_settings" VALUES('pruned_at','1798684712.3554237');
CREATE TABLE lasthop_sign_ins (
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT, 
	token TEXT, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE lasthop_sweeps (
	process TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	error TEXT, 
	PRIMARY KEY (process)
);
CREATE TABLE lasthop_tags (
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	value TEXT NOT NULL, started_at DOUBLE, 
	PRIMARY KEY (run_id, name)
)
 WITHOUT ROWID

;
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
INSERT INTO "lasthop_tape" VALUES('663e4eb52d4f8ddd040a913b',2,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":0,"head":"4a757fd8c4fd6943517225463c857a48","messages":"072a4e665c465cda6646b076b4a8fb4b","generated_at":1798684712.3662436,"status":200,"headers":{"content-type":"application/json"},"is_healthy":true,"outline":"1b47948c7dc18385eba90d9b6cad8216","conversation":"760bceaf0292f7f2:663e4eb5792e65292ae7543c","run_id":"663e4eb52d4f8ddd040a913b","seq":2,"at":1798684712.3659089,"key":"806cdd63a9631566d1f249dc44b9c769","body":"84d68679e05704b0cf8bd5663a237e40"}',4.95228471238940238944e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb52d4f8ddd040a913b',4,1,'{"kind":"call","tool":"find_vendor","arguments":"41f930d13283e8bf2664ee0364fee44f","raised":true,"failed":true,"code":"not_found","proposed":true,"origin":"tests.support.own_classes:bill_an_unknown_vendor.<locals>.find_vendor","run_id":"663e4eb52d4f8ddd040a913b","seq":4,"at":1798684712.3797424,"key":"762714b8940ce1260c9666f831701500","body":"bab1e92593d197490eadd7972e9d1354"}',4.95228471238946533214e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb52d4f8ddd040a913b',7,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"4a757fd8c4fd6943517225463c857a48","messages":"9aa1a5321d770b1f0a99dd4e0190fea4","generated_at":1798684712.3885465,"status":200,"headers":{"content-type":"application/json"},"is_healthy":true,"outline":"befa23b3e82792ac9d526b5055edfa46","conversation":"760bceaf0292f7f2:663e4eb5792e65292ae7543c","run_id":"663e4eb52d4f8ddd040a913b","seq":7,"at":1798684712.3881958,"key":"2b96d35a144a71ebfa4abad034fd06fa","body":"3ea869f344a8d668800ddbad41e735d4"}',4.95228471238960456842e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb52d4f8ddd040a913b',9,1,'{"kind":"call","tool":"create_bill","arguments":"83c0bd8d45a1834703af076515691a26","is_write":true,"effect_status":"done","proposed":true,"origin":"tests.support.billing:Billing.__init__.<locals>.create_bill","run_id":"663e4eb52d4f8ddd040a913b","seq":9,"at":1798684712.4079564,"key":"126bc5e43a137799285e4cef135a6c86","body":"92617c7bd89bd5d18473989546fed97b"}',4.95228471242493724835e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb52d4f8ddd040a913b',12,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":10,"head":"4a757fd8c4fd6943517225463c857a48","messages":"7a9854b0f90880d6cad9f61d86c0c1ec","generated_at":1798684712.4103642,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"4ecb5b5bce8eea183f19e2739fda138b","conversation":"760bceaf0292f7f2:663e4eb5792e65292ae7543c","run_id":"663e4eb52d4f8ddd040a913b","seq":12,"at":1798684712.4102056,"key":"9e298e478e9d385b4a373fe38196633d","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95228471242511463163e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb52d4f8ddd040a913b',15,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":10,"head":"4a757fd8c4fd6943517225463c857a48","messages":"7a9854b0f90880d6cad9f61d86c0c1ec","generated_at":1798684712.4133022,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"4ecb5b5bce8eea183f19e2739fda138b","conversation":"760bceaf0292f7f2:663e4eb5792e65292ae7543c","run_id":"663e4eb52d4f8ddd040a913b","seq":15,"at":1798684712.4131424,"key":"9e298e478e9d385b4a373fe38196633d","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95228471242517280558e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb52d4f8ddd040a913b',18,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":10,"head":"4a757fd8c4fd6943517225463c857a48","messages":"7a9854b0f90880d6cad9f61d86c0c1ec","generated_at":1798684712.4161568,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"4ecb5b5bce8eea183f19e2739fda138b","conversation":"760bceaf0292f7f2:663e4eb5792e65292ae7543c","run_id":"663e4eb52d4f8ddd040a913b","seq":18,"at":1798684712.416017,"key":"9e298e478e9d385b4a373fe38196633d","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95228471242523193363e+09);
CREATE TABLE lasthop_tape_reads (
	id TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	reader TEXT NOT NULL, 
	purpose TEXT NOT NULL, is_verified BOOLEAN, 
	PRIMARY KEY (id)
);
CREATE TABLE lasthop_tokens (
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	created_at TEXT NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE lasthop_traces (
	id TEXT NOT NULL, 
	import_id TEXT, 
	idle_since DOUBLE, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE lasthop_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT lasthop_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "lasthop_version" VALUES('0010');
CREATE TABLE lasthop_wake_counts (
	agent TEXT NOT NULL, 
	session TEXT NOT NULL, 
	wakes BIGINT NOT NULL, 
	latest_at DOUBLE NOT NULL, 
	PRIMARY KEY (agent, session)
)
 WITHOUT ROWID

;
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
CREATE INDEX lasthop_tape_by_expiry ON lasthop_tape (expires_at);
CREATE INDEX lasthop_tape_reads_by_run ON lasthop_tape_reads (run_id);
CREATE INDEX lasthop_evidence_by_session ON lasthop_evidence (session);
CREATE INDEX lasthop_runs_unfinished ON lasthop_runs (session, number) WHERE state <> 'finished' AND parent_id IS NULL;
CREATE INDEX lasthop_agent_tasks_by_session ON lasthop_agent_tasks (session, started_at);
CREATE INDEX lasthop_agent_tasks_by_state ON lasthop_agent_tasks (state, ended_at);
CREATE UNIQUE INDEX lasthop_wakes_by_key ON lasthop_wakes (session, agent, "key");
CREATE INDEX lasthop_wakes_by_task ON lasthop_wakes (task, at);
CREATE INDEX lasthop_wakes_pending ON lasthop_wakes (session, at) WHERE task IS NULL;
CREATE INDEX lasthop_traces_by_import ON lasthop_traces (import_id, id) WHERE import_id IS NOT NULL;
CREATE INDEX lasthop_traces_idle ON lasthop_traces (idle_since) WHERE idle_since IS NOT NULL;
CREATE INDEX lasthop_folded_tasks_running ON lasthop_folded_tasks (alive_until) WHERE alive_until IS NOT NULL;
CREATE INDEX lasthop_wake_counts_by_time ON lasthop_wake_counts (agent, latest_at);
CREATE INDEX lasthop_agent_tasks_open ON lasthop_agent_tasks (session, state) WHERE state IN ('queued', 'running');
CREATE INDEX lasthop_effects_undecided ON lasthop_effects (status, started_at) WHERE status IN ('in_flight', 'in_doubt', 'refused');
CREATE INDEX lasthop_judgements_unfolded ON lasthop_judgements (at) WHERE is_folded IS NULL;
CREATE INDEX lasthop_runs_by_blocker ON lasthop_runs (blocker, started_at) WHERE blocker IS NOT NULL;
CREATE INDEX lasthop_runs_by_cause ON lasthop_runs (cause, started_at) WHERE cause IS NOT NULL;
CREATE INDEX lasthop_runs_by_number ON lasthop_runs (number, agent, started_at);
CREATE INDEX lasthop_runs_by_task_name ON lasthop_runs (task, started_at) WHERE task IS NOT NULL;
CREATE INDEX lasthop_runs_unfolded ON lasthop_runs (state) WHERE is_folded IS NULL;
CREATE INDEX lasthop_tags_by_start ON lasthop_tags (name, value, started_at, run_id);
CREATE INDEX lasthop_wakes_processed ON lasthop_wakes (at) WHERE task IS NOT NULL;
CREATE UNIQUE INDEX lasthop_events_by_id ON lasthop_events (id);
CREATE INDEX lasthop_events_by_type ON lasthop_events (type, position);
CREATE INDEX lasthop_events_by_time ON lasthop_events (added_at);
CREATE INDEX lasthop_deliveries_by_due ON lasthop_deliveries (destination, due_at);
CREATE INDEX lasthop_findings_by_code ON lasthop_findings (code, started_at, run_id);
CREATE INDEX lasthop_findings_by_start ON lasthop_findings (started_at);
CREATE INDEX lasthop_runs_unswept ON lasthop_runs (state, started_at) WHERE is_swept IS NULL;
CREATE INDEX lasthop_effects_unswept ON lasthop_effects (status, started_at) WHERE is_swept IS NULL AND status IN ('in_flight', 'in_doubt', 'refused');
CREATE UNIQUE INDEX lasthop_tokens_by_name ON lasthop_tokens (name);
CREATE INDEX lasthop_evidence_by_subject ON lasthop_evidence (run_id, task, error_id, fingerprint, investigation_id);
CREATE INDEX lasthop_runs_revived ON lasthop_runs (session) WHERE lost_at_number IS NOT NULL;
COMMIT;