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
INSERT INTO "lasthop_blobs" VALUES('session:chat','1ff9ab345f96706998d8c080a3033e73',0,4.95182610099958515166e+09,X'7B22636F6E74656E74223A2242696C6C2041636D652E222C22726F6C65223A2275736572227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','a78e70ab1ce92b9759bfc608ac695d79',0,4.95182610099958515166e+09,X'7B22617069223A226F70656E61692D63686174222C2273747265616D223A66616C73652C22746F6F6C73223A5B226372656174655F62696C6C225D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','c8a85ea946fa900b77325d5cbb78eb5b',0,4.95182610099958515166e+09,X'203166663961623334356639363730363939386438633038306133303333653733');
INSERT INTO "lasthop_blobs" VALUES('session:chat','d79c7d4eca0c177e05a3c79d2d2d3f7a',0,4.95182610099958515166e+09,X'7B226964223A202273637269707465645F31222C202263726561746564223A20313739303030303030302C20226D6F64656C223A20226770742D342E312D6D696E69222C20226F626A656374223A2022636861742E636F6D706C6574696F6E222C202263686F69636573223A205B7B22696E646578223A20302C20226D657373616765223A207B22726F6C65223A2022617373697374616E74222C2022636F6E74656E74223A206E756C6C2C2022746F6F6C5F63616C6C73223A205B7B226964223A202263616C6C5F315F30222C202274797065223A202266756E6374696F6E222C202266756E6374696F6E223A207B226E616D65223A20226372656174655F62696C6C222C2022617267756D656E7473223A20227B5C2276656E646F725C223A205C2241636D655C222C205C22616D6F756E745C223A20313235307D227D7D5D7D2C202266696E6973685F726561736F6E223A2022746F6F6C5F63616C6C73227D5D2C20227573616765223A207B2270726F6D70745F746F6B656E73223A203132302C2022636F6D706C6574696F6E5F746F6B656E73223A2032302C2022746F74616C5F746F6B656E73223A203134307D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','83c0bd8d45a1834703af076515691a26',0,4.95182610101990127544e+09,X'7B22616D6F756E74223A313235302C2276656E646F72223A2241636D65227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','92617c7bd89bd5d18473989546fed97b',0,4.95182610101990127544e+09,X'7B2262696C6C223A317D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','4ce0ff6b31a637df96e83e9e2beaadc1',0,4.95182610109521198276e+09,X'6138386566666366643565636665313061653261353434316533626537353539206664306234336362316534653161636365366466643032306238646435373835');
INSERT INTO "lasthop_blobs" VALUES('session:chat','745033f9f453209dff40743cf54f41bd',0,4.95182610109521198276e+09,X'7B22636F6E74656E74223A22222C22726F6C65223A22617373697374616E74222C22746F6F6C5F63616C6C73223A5B7B2266756E6374696F6E223A7B22617267756D656E7473223A227B5C2276656E646F725C223A205C2241636D655C222C205C22616D6F756E745C223A20313235307D222C226E616D65223A226372656174655F62696C6C227D2C2274797065223A2266756E6374696F6E227D5D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','a88effcfd5ecfe10ae2a5441e3be7559',0,4.95182610109521198276e+09,X'6338613835656139343666613930306237373332356435636262373865623562203734353033336639663435333230396466663430373433636635346634316264');
INSERT INTO "lasthop_blobs" VALUES('session:chat','f6889e142cfc194873bc6e2bfb38a8f0',0,4.95182610109521198276e+09,X'7B2274797065223A20226572726F72222C20226572726F72223A207B2274797065223A2022726174655F6C696D69745F6578636565646564222C2022636F6465223A2022726174655F6C696D69745F6578636565646564222C20226D657373616765223A202252617465206C696D697420726561636865642E227D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','fd0b43cb1e4e1acce6dfd020b8dd5785',0,4.95182610109521198276e+09,X'7B22636F6E74656E74223A227B5C2262696C6C5C223A20317D222C22726F6C65223A22746F6F6C227D');
INSERT INTO "lasthop_blobs" VALUES('session:other','1151cd4579093351fe36551f3a2cb4fc',0,4.95182610109552383444e+09,X'7B226F72646572223A22412D31227D');
INSERT INTO "lasthop_blobs" VALUES('session:other','79411a6558257c19cf8120798eb9c3bf',0,4.95182610109552383444e+09,X'7B22737461747573223A226661696C6564222C226572726F72223A2274696D656F7574222C22616476696365223A22497420697320756E6B6E6F776E2077686574686572207468697320746F6F6B206566666563742E20446F206E6F7420726570656174206974206F7220776F726B2061726F756E642069743B2074656C6C2074686520757365722E227D');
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
INSERT INTO "lasthop_counters" VALUES('session:other',2);
INSERT INTO "lasthop_counters" VALUES('task:540dca6a7842dbd4b692d2451d7f096e',1);
INSERT INTO "lasthop_counters" VALUES('ledger:540dca6a7842dbd4b692d2451d7f096e',1048577);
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
INSERT INTO "lasthop_effect_contents" VALUES('6637a23f9d60928816ec92a4','Draft bill for Acme',X'7B2276656E646F72223A2241636D65222C22616D6F756E74223A313235307D',X'7B2262696C6C223A317D',4.9518261009996843336e+09);
INSERT INTO "lasthop_effect_contents" VALUES('6637a23fb0bb79445c13cabc','refund(order=A-1)',X'7B226F72646572223A22412D31227D',NULL,4.95182610107896137253e+09);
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
INSERT INTO "lasthop_effects" VALUES('6637a23f9d60928816ec92a4','ebc73502240f758d75041d6752ffc13c','6637a23ec671b302c2f2d6fc',1048577,'done',1.79822610099968338017e+09,NULL,'{"id":"6637a23f9d60928816ec92a4","task_key":"ebc73502240f758d75041d6752ffc13c","run_id":"6637a23ec671b302c2f2d6fc","root_id":"6637a23ec671b302c2f2d6fc","tool":"create_bill","key":"d0ef12f80a65cb0520e0ad54e85bb189","arguments_digest":"d0ef12f80a65cb0520e0ad54e85bb189","status":"done","started_at":1798226100.9996834,"driven_at":1798226100.9996834,"marks":["a8d084089f27df4a4d76a2400893c255","890fbd20d5264da426e0ee1c5fe19e8e","d0ef12f80a65cb0520e0ad54e85bb189"],"process":"example 15121 2896773","has_ended":true,"delivered":true}');
INSERT INTO "lasthop_effects" VALUES('6637a23fb0bb79445c13cabc','540dca6a7842dbd4b692d2451d7f096e','6637a23fac8d64e4f46af95a',1048577,'in_doubt',1.79822610107896041866e+09,NULL,'{"id":"6637a23fb0bb79445c13cabc","task_key":"540dca6a7842dbd4b692d2451d7f096e","run_id":"6637a23fac8d64e4f46af95a","root_id":"6637a23fac7fc5cbeb0d9860","tool":"refund","key":"19d203abd114bb2b78eb2a656d358d94","arguments_digest":"19d203abd114bb2b78eb2a656d358d94","status":"in_doubt","started_at":1798226101.0789604,"driven_at":1798226101.0789604,"process":"example 15121 2896773","has_ended":true}');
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
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',0,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"request_sent","seq":0,"at":1798226100.9860876,"turn":0,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","pins_missing":1}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',1,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"response_began","seq":1,"at":1798226100.9955769,"request":0,"status":200}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',2,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"request_ended","seq":2,"at":1798226100.9961944,"request":0,"outcome":"ok","served_model":"gpt-4.1-mini","usage":{"input_tokens":120,"output_tokens":20,"cost_usd":0.00008},"calls":[{"tool":"create_bill","declared":true,"digest":"996a8cdab80ad04d"}],"price_as":"gpt-4.1-mini","price_at":"http://127.0.0.1/v1"}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',3,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"tool_started","seq":3,"at":1798226101.0097117,"tool":"create_bill","effect_id":"6637a23f9d60928816ec92a4","digest":"996a8cdab80ad04d","origin":[0,0]}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',4,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"tool_ended","seq":4,"at":1798226101.010492,"started":3,"outcome":"ok","digest":"9f98a3ae7c762aae"}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',5,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"request_sent","seq":5,"at":1798226101.01313,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","results":[{"digest":"db1128de7f0db20d","outcome":"ok","proposed_by":0}],"pins_missing":1}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',6,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"response_began","seq":6,"at":1798226101.0188575,"request":5,"status":429}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',7,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"request_ended","seq":7,"at":1798226101.0233073,"request":5,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"6637a23ec671b302c2f2d6fc:7"}}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',8,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"request_sent","seq":8,"at":1798226101.036033,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',9,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"response_began","seq":9,"at":1798226101.0374048,"request":8,"status":429}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',10,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"request_ended","seq":10,"at":1798226101.0377595,"request":8,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"6637a23ec671b302c2f2d6fc:10"}}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',11,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"request_sent","seq":11,"at":1798226101.04045,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',12,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"response_began","seq":12,"at":1798226101.045654,"request":11,"status":429}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',13,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"request_ended","seq":13,"at":1798226101.0459633,"request":11,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"6637a23ec671b302c2f2d6fc:13"}}');
INSERT INTO "lasthop_facts" VALUES('6637a23ec671b302c2f2d6fc',14,'6637a23ec671b302c2f2d6fcc228d6c6','{"kind":"run_ended","seq":14,"at":1798226101.047241,"failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"6637a23ec671b302c2f2d6fc:13"}}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac7fc5cbeb0d9860',0,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"block_named","seq":0,"at":1798226101.0877054,"block":"A"}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac7fc5cbeb0d9860',1,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"revision_proposed","seq":1,"at":1798226101.087806,"block":"A","revision":"6637a23fb2e3f36ebd1ace5b","digest":"a53b672fa11995089f7d8bd750b10d9e"}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac7fc5cbeb0d9860',2,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"revision_step","seq":2,"at":1798226101.0878644,"block":"A","revision":"6637a23fb2e3f36ebd1ace5b","step":"validated"}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac7fc5cbeb0d9860',3,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"revision_step","seq":3,"at":1798226101.0878773,"block":"A","revision":"6637a23fb2e3f36ebd1ace5b","step":"committed"}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac7fc5cbeb0d9860',4,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"revision_step","seq":4,"at":1798226101.0878825,"block":"A","revision":"6637a23fb2e3f36ebd1ace5b","step":"emitted","sequence":1,"proof":"d12330c115e0e7285a536e72423e0d7b"}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac7fc5cbeb0d9860',5,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"run_ended","seq":5,"at":1798226101.1010528}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac8d64e4f46af95a',0,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"tool_started","seq":0,"at":1798226101.085687,"tool":"refund","effect_id":"6637a23fb0bb79445c13cabc","digest":"ef694e45e566a7c3"}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac8d64e4f46af95a',1,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"tool_ended","seq":1,"at":1798226101.086258,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"6637a23fac8d64e4f46af95a:1"},"code":"timeout","digest":"67dcb91cbb046782"}');
INSERT INTO "lasthop_facts" VALUES('6637a23fac8d64e4f46af95a',2,'6637a23fac7fc5cbeb0d98607632c922','{"kind":"run_ended","seq":2,"at":1798226101.0863953}');
INSERT INTO "lasthop_facts" VALUES('8d88ace5829ae1f831653d34f5bf62b3',0,'8d88ace5829ae1f831653d34f5bf62b3','[{"kind":"imported","seq":0,"at":1798226101.1413763},{"kind":"request_sent","seq":1,"at":1798226101.1413763,"turn":1,"api":"transcript","host":""},{"kind":"response_began","seq":2,"at":1798226101.1413763,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1798226101.1413763,"request":1,"outcome":"ok","calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1798226101.1413763,"tool":"create_bill","effect_id":"8d88ace5829ae1f831653d34f5bf62b3:4","digest":"9efba42aface1d2d","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1798226101.1413763,"started":4,"outcome":"ok","digest":"ef7ca7ba44926753","effect":"done"},{"kind":"request_sent","seq":6,"at":1798226101.1413763,"turn":6,"api":"transcript","host":"","results":[{"digest":"ef7ca7ba44926753","outcome":"ok","proposed_by":1}]},{"kind":"response_began","seq":7,"at":1798226101.1413763,"request":6,"status":null},{"kind":"request_ended","seq":8,"at":1798226101.1413763,"request":6,"outcome":"ok"},{"kind":"blind_spot","seq":9,"at":1798226101.1413763}]');
INSERT INTO "lasthop_facts" VALUES('abababababababababababababababab',0,'abababababababababababababababab','[{"kind":"imported","seq":0,"at":1790000001.0,"missing_parents":1},{"kind":"request_sent","seq":1,"at":1790000001.0,"turn":1,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":2,"at":1790000001.1,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1790000001.1,"request":1,"outcome":"ok","usage":{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},"calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1790000002.0,"tool":"create_bill","effect_id":"abababababababababababababababab:4","digest":"1cea8118d165868c","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1790000002.1,"started":4,"outcome":"ok","digest":"2c6e51c5628711a7","effect":"done"},{"kind":"request_sent","seq":6,"at":1790000003.0,"turn":6,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":7,"at":1790000003.1,"request":6,"status":429},{"kind":"request_ended","seq":8,"at":1790000003.1,"request":6,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","error_type":"RateLimitError","source":"abababababababababababababababab:-5"}},{"kind":"blind_spot","seq":9,"at":1790000003.1}]');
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
INSERT INTO "lasthop_judgements" VALUES('6637a23fac7fc5cbeb0d9860','thumbs','judged',0,NULL,1.79822610111256670946e+09,NULL);
CREATE TABLE lasthop_knowledge (
	task_key TEXT NOT NULL, 
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (task_key, id)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','6637a23f9a3e03fccee50095','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"6637a23ec671b302c2f2d6fc","id":"6637a23f9a3e03fccee50095","at":1798226100.986857,"learned":[],"marks":["a8d084089f27df4a4d76a2400893c255","890fbd20d5264da426e0ee1c5fe19e8e","d0ef12f80a65cb0520e0ad54e85bb189"],"predates":[]}');
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','6637a23fa0b6336cc47648ff','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"6637a23ec671b302c2f2d6fc","id":"6637a23fa0b6336cc47648ff","at":1798226101.0133572,"learned":["6637a23f9d60928816ec92a4"],"marks":[],"predates":[]}');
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
INSERT INTO "lasthop_messages" VALUES('6637a23ec671b302c2f2d6fc',7,'Rate limit reached.','Rate limit reached.',4.95182610102333259577e+09);
INSERT INTO "lasthop_messages" VALUES('6637a23ec671b302c2f2d6fc',10,'Rate limit reached.','Rate limit reached.',4.9518261010377788542e+09);
INSERT INTO "lasthop_messages" VALUES('6637a23ec671b302c2f2d6fc',13,'Rate limit reached.','Rate limit reached.',4951826101.04598);
INSERT INTO "lasthop_messages" VALUES('abababababababababababababababab',-5,'Error code: 429 - Rate limit reached.','',4.95182610112903594983e+09);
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
INSERT INTO "lasthop_pins" VALUES('session:chat','2db1e1cdf4d2233fa4694080ba36dada','Never bill twice.',1.79822610012033128742e+09);
CREATE TABLE lasthop_receipts (
	task_key TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	step TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (task_key, revision, step)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_receipts" VALUES('540dca6a7842dbd4b692d2451d7f096e','6637a23fb2e3f36ebd1ace5b','rendered',1.79822610110048413277e+09);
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
	ended_at DOUBLE, dismissed_as TEXT, retry_granted_at DOUBLE, spend TEXT, has_rejection BOOLEAN, source TEXT, is_folded BOOLEAN, 
	PRIMARY KEY (id)
);
INSERT INTO "lasthop_runs" VALUES('6637a23ec671b302c2f2d6fc','{"id":"6637a23ec671b302c2f2d6fc","correlation_id":"6637a23ec671b302c2f2d6fcc228d6c6","root_id":"6637a23ec671b302c2f2d6fc","task_key":"ebc73502240f758d75041d6752ffc13c","agent":"billing","started_at":1798226100.1194274,"mode":"guard","lost_after":30.0,"session":"chat","task":"message-1","tags":{"workspace":"acme"},"tape_days":36500.0,"host":"example","pid":15121,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"limits":[{"owner":"6637a23ec671b302c2f2d6fc","budget":{"model_calls":9}}]}','ebc73502240f758d75041d6752ffc13c','billing','chat','message-1',NULL,1,1,1.79822610011942744258e+09,1.79822610011942744258e+09,1.79822610109653401372e+09,30.0,NULL,'stopped','provider_dispatch','rate_limited',1.79822610104724097245e+09,NULL,NULL,'{"gpt-4.1-mini":{"requests":1,"input_tokens":120,"output_tokens":20,"cost_usd":0.00008}}',NULL,NULL,NULL);
INSERT INTO "lasthop_runs" VALUES('6637a23fac7fc5cbeb0d9860','{"id":"6637a23fac7fc5cbeb0d9860","correlation_id":"6637a23fac7fc5cbeb0d98607632c922","root_id":"6637a23fac7fc5cbeb0d9860","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"support","started_at":1798226101.0616755,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","tape_days":36500.0,"host":"example","pid":15121,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}','540dca6a7842dbd4b692d2451d7f096e','support','other','refund',NULL,1,1,1.79822610106167554851e+09,1.79822610106167554851e+09,1798226101.10272,30.0,NULL,'finished',NULL,NULL,1.79822610110105276107e+09,NULL,NULL,'{}',NULL,NULL,NULL);
INSERT INTO "lasthop_runs" VALUES('6637a23fac8d64e4f46af95a','{"id":"6637a23fac8d64e4f46af95a","correlation_id":"6637a23fac7fc5cbeb0d98607632c922","root_id":"6637a23fac7fc5cbeb0d9860","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"helper","started_at":1798226101.061854,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","parent_id":"6637a23fac7fc5cbeb0d9860","tape_days":36500.0,"host":"example","pid":15121,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"depth":1}','540dca6a7842dbd4b692d2451d7f096e','helper','other','refund','6637a23fac7fc5cbeb0d9860',2,1,1.79822610106185388567e+09,1.79822610106185388567e+09,1.79822610109653401372e+09,30.0,NULL,'finished',NULL,NULL,1.79822610108639526372e+09,NULL,NULL,'{}',NULL,NULL,NULL);
INSERT INTO "lasthop_runs" VALUES('abababababababababababababababab','{"id":"abababababababababababababababab","correlation_id":"abababababababababababababababab","root_id":"abababababababababababababababab","task_key":"abababababababababababababababab","agent":"shop","started_at":1790000001.0,"mode":"observe","lost_after":0,"session":"chat-1","source":"otlp","place":"given.json:1","trace_id":"abababababababababababababababab"}','abababababababababababababababab','shop','chat-1',NULL,NULL,1,1,1790000001.0,1790000001.0,1.7982261011374492645e+09,0.0,NULL,'unknown',NULL,NULL,NULL,NULL,NULL,'{"unknown":{"requests":1,"input_tokens":100,"output_tokens":10,"cost_usd":0.000021}}',NULL,'otlp',NULL);
INSERT INTO "lasthop_runs" VALUES('8d88ace5829ae1f831653d34f5bf62b3','{"id":"8d88ace5829ae1f831653d34f5bf62b3","correlation_id":"8d88ace5829ae1f831653d34f5bf62b3","root_id":"8d88ace5829ae1f831653d34f5bf62b3","task_key":"8d88ace5829ae1f831653d34f5bf62b3","agent":"transcript","started_at":1798226101.1413763,"mode":"observe","lost_after":0,"source":"transcript","place":"given.json:1"}','8d88ace5829ae1f831653d34f5bf62b3','transcript',NULL,NULL,NULL,1,1,1.79822610114137625691e+09,1.79822610114137625691e+09,1.79822610114278793333e+09,0.0,NULL,'unknown',NULL,NULL,NULL,NULL,NULL,'{"unknown":{"requests":2,"uncounted":2,"unpriced":2,"cost_usd":0.0}}',NULL,'transcript',NULL);
CREATE TABLE lasthop_settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "lasthop_settings" VALUES('secret','fbd4416bac0e8da06002a344441ce4a70c4135c7118a2b65a6c5a2e901896a76');
INSERT INTO "lasthop_settings" VALUES('folding','its row is the lock');
INSERT INTO "lasthop_settings" VALUES('pruned_at','1798226100.9907792');
CREATE TABLE lasthop_tags (
	run_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	value TEXT NOT NULL, started_at DOUBLE, 
	PRIMARY KEY (run_id, name)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_tags" VALUES('6637a23ec671b302c2f2d6fc','workspace','acme',1.79822610011942744258e+09);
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
INSERT INTO "lasthop_tape" VALUES('6637a23ec671b302c2f2d6fc',2,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":0,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"c8a85ea946fa900b77325d5cbb78eb5b","generated_at":1798226100.9965394,"status":200,"headers":{"content-type":"application/json"},"is_healthy":true,"run_id":"6637a23ec671b302c2f2d6fc","seq":2,"at":1798226100.9961944,"key":"78a47a66ecdb40f9b978c0e5a920015c","body":"d79c7d4eca0c177e05a3c79d2d2d3f7a"}',4.95182610099958515166e+09);
INSERT INTO "lasthop_tape" VALUES('6637a23ec671b302c2f2d6fc',4,1,'{"kind":"call","tool":"create_bill","arguments":"83c0bd8d45a1834703af076515691a26","is_write":true,"effect_status":"done","proposed":true,"run_id":"6637a23ec671b302c2f2d6fc","seq":4,"at":1798226101.010492,"key":"126bc5e43a137799285e4cef135a6c86","body":"92617c7bd89bd5d18473989546fed97b"}',4.95182610101990127544e+09);
INSERT INTO "lasthop_tape" VALUES('6637a23ec671b302c2f2d6fc',7,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798226101.0237696,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"6637a23ec671b302c2f2d6fc","seq":7,"at":1798226101.0233073,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95182610109521198276e+09);
INSERT INTO "lasthop_tape" VALUES('6637a23ec671b302c2f2d6fc',10,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798226101.0379574,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"6637a23ec671b302c2f2d6fc","seq":10,"at":1798226101.0377595,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95182610109531593303e+09);
INSERT INTO "lasthop_tape" VALUES('6637a23ec671b302c2f2d6fc',13,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798226101.0461433,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"6637a23ec671b302c2f2d6fc","seq":13,"at":1798226101.0459633,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95182610109540653244e+09);
INSERT INTO "lasthop_tape" VALUES('6637a23fac8d64e4f46af95a',1,1,'{"kind":"call","tool":"refund","arguments":"1151cd4579093351fe36551f3a2cb4fc","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","run_id":"6637a23fac8d64e4f46af95a","seq":1,"at":1798226101.086258,"key":"844f9a0275bd9bf1d7b5d60b3870249d","body":"79411a6558257c19cf8120798eb9c3bf"}',4.95182610109552383444e+09);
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
INSERT INTO "lasthop_traces" VALUES('abababababababababababababababab','test',NULL,'{"id":"abababababababababababababababab","source":"otlp","spans":[["0000000000000002","0000000000000001",1790000001.0,1790000001.1,"model",false,null,"shop","chat-1",null,null,["gpt-4o-mini",null,"",{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},null,0,[["create_bill","7ced4d0afbd9de77","1cea8118d165868c",true]],false,null,null,"4dfc4ff412cdd1f7"],null,[]],["0000000000000003","0000000000000001",1790000002.0,1790000002.1,"tool",false,null,"shop",null,null,null,null,["create_bill","7ced4d0afbd9de77",null,true],[["ok",null,null,"2c6e51c5628711a7",null,false]]],["0000000000000004","0000000000000001",1790000003.0,1790000003.1,"model",false,null,"shop",null,429,["RateLimitError","c09978f440ff275f",null,{"stage":"provider_dispatch","cause":"rate_limited","retry":"later"}],["gpt-4o-mini",null,"",null,null,0,null,false,null,null,"4dfc4ff412cdd1f7"],null,[]]],"seen_at":1798226101.1268828,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO "lasthop_traces" VALUES('8d88ace5829ae1f831653d34f5bf62b3','test',NULL,'{"id":"8d88ace5829ae1f831653d34f5bf62b3","source":"transcript","spans":[["0000000000000001",null,1,null,"agent",false,null,"transcript",null,null,null,null,null,[]],["0000000000000003","0000000000000001",3,3,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[["create_bill","e5c56f5b2ab2af98","9efba42aface1d2d",true]],false,null,null,""],null,[]],["0000000000000005","0000000000000001",5,5,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[],false,null,null,""],null,[["ok","e5c56f5b2ab2af98",null,"ef7ca7ba44926753",null,false]]]],"seen_at":1798226101.1413763,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
CREATE TABLE lasthop_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT lasthop_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "lasthop_version" VALUES('0007');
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
INSERT INTO "lasthop_wakes" VALUES('6637a23fbafc2a26d6b7eedd','fleet','eu-west','state','node-7 is down',NULL,1.79822610112106728548e+09,NULL,1.79822610112106728548e+09,1,'{"node": 7}',4.95182610112106704695e+09);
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
COMMIT;