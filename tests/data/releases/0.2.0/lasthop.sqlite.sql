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
INSERT INTO "lasthop_blobs" VALUES('session:chat','1ff9ab345f96706998d8c080a3033e73',0,4.95228470928605175004e+09,X'7B22636F6E74656E74223A2242696C6C2041636D652E222C22726F6C65223A2275736572227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','a78e70ab1ce92b9759bfc608ac695d79',0,4.95228470928605175004e+09,X'7B22617069223A226F70656E61692D63686174222C2273747265616D223A66616C73652C22746F6F6C73223A5B226372656174655F62696C6C225D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','c8a85ea946fa900b77325d5cbb78eb5b',0,4.95228470928605175004e+09,X'203166663961623334356639363730363939386438633038306133303333653733');
INSERT INTO "lasthop_blobs" VALUES('session:chat','d79c7d4eca0c177e05a3c79d2d2d3f7a',0,4.95228470928605175004e+09,X'7B226964223A202273637269707465645F31222C202263726561746564223A20313739303030303030302C20226D6F64656C223A20226770742D342E312D6D696E69222C20226F626A656374223A2022636861742E636F6D706C6574696F6E222C202263686F69636573223A205B7B22696E646578223A20302C20226D657373616765223A207B22726F6C65223A2022617373697374616E74222C2022636F6E74656E74223A206E756C6C2C2022746F6F6C5F63616C6C73223A205B7B226964223A202263616C6C5F315F30222C202274797065223A202266756E6374696F6E222C202266756E6374696F6E223A207B226E616D65223A20226372656174655F62696C6C222C2022617267756D656E7473223A20227B5C2276656E646F725C223A205C2241636D655C222C205C22616D6F756E745C223A20313235307D227D7D5D7D2C202266696E6973685F726561736F6E223A2022746F6F6C5F63616C6C73227D5D2C20227573616765223A207B2270726F6D70745F746F6B656E73223A203132302C2022636F6D706C6574696F6E5F746F6B656E73223A2032302C2022746F74616C5F746F6B656E73223A203134307D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','4ce0ff6b31a637df96e83e9e2beaadc1',0,4.95228470932196521755e+09,X'6138386566666366643565636665313061653261353434316533626537353539206664306234336362316534653161636365366466643032306238646435373835');
INSERT INTO "lasthop_blobs" VALUES('session:chat','745033f9f453209dff40743cf54f41bd',0,4.95228470932196521755e+09,X'7B22636F6E74656E74223A22222C22726F6C65223A22617373697374616E74222C22746F6F6C5F63616C6C73223A5B7B2266756E6374696F6E223A7B22617267756D656E7473223A227B5C2276656E646F725C223A205C2241636D655C222C205C22616D6F756E745C223A20313235307D222C226E616D65223A226372656174655F62696C6C227D2C2274797065223A2266756E6374696F6E227D5D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','83c0bd8d45a1834703af076515691a26',0,4952284709.32171,X'7B22616D6F756E74223A313235302C2276656E646F72223A2241636D65227D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','92617c7bd89bd5d18473989546fed97b',0,4952284709.32171,X'7B2262696C6C223A317D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','a88effcfd5ecfe10ae2a5441e3be7559',0,4.95228470932196521755e+09,X'6338613835656139343666613930306237373332356435636262373865623562203734353033336639663435333230396466663430373433636635346634316264');
INSERT INTO "lasthop_blobs" VALUES('session:chat','f6889e142cfc194873bc6e2bfb38a8f0',0,4.95228470932196521755e+09,X'7B2274797065223A20226572726F72222C20226572726F72223A207B2274797065223A2022726174655F6C696D69745F6578636565646564222C2022636F6465223A2022726174655F6C696D69745F6578636565646564222C20226D657373616765223A202252617465206C696D697420726561636865642E227D7D');
INSERT INTO "lasthop_blobs" VALUES('session:chat','fd0b43cb1e4e1acce6dfd020b8dd5785',0,4.95228470932196521755e+09,X'7B22636F6E74656E74223A227B5C2262696C6C5C223A20317D222C22726F6C65223A22746F6F6C227D');
INSERT INTO "lasthop_blobs" VALUES('session:other','1151cd4579093351fe36551f3a2cb4fc',0,4.9522847093256244658e+09,X'7B226F72646572223A22412D31227D');
INSERT INTO "lasthop_blobs" VALUES('session:other','79411a6558257c19cf8120798eb9c3bf',0,4.9522847093256244658e+09,X'7B22737461747573223A226661696C6564222C226572726F72223A2274696D656F7574222C22616476696365223A22497420697320756E6B6E6F776E2077686574686572207468697320746F6F6B206566666563742E20446F206E6F7420726570656174206974206F7220776F726B2061726F756E642069743B2074656C6C2074686520757365722E227D');
INSERT INTO "lasthop_blobs" VALUES('session:decided','136f21664053df2c9668da6c318c0512',0,4.95228470935647583023e+09,X'7B226F72646572223A22412D32227D');
INSERT INTO "lasthop_blobs" VALUES('session:decided','79411a6558257c19cf8120798eb9c3bf',0,4.95228470935647583023e+09,X'7B22737461747573223A226661696C6564222C226572726F72223A2274696D656F7574222C22616476696365223A22497420697320756E6B6E6F776E2077686574686572207468697320746F6F6B206566666563742E20446F206E6F7420726570656174206974206F7220776F726B2061726F756E642069743B2074656C6C2074686520757365722E227D');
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
INSERT INTO "lasthop_counters" VALUES('session:decided',1);
INSERT INTO "lasthop_counters" VALUES('task:126b798e5a31e57806b0785567455a73',1);
INSERT INTO "lasthop_counters" VALUES('ledger:126b798e5a31e57806b0785567455a73',4194305);
INSERT INTO "lasthop_counters" VALUES('events',3);
INSERT INTO "lasthop_counters" VALUES('session:chat-1',1);
INSERT INTO "lasthop_counters" VALUES('agent:transcript',1);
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
INSERT INTO "lasthop_effect_contents" VALUES('663e4eb28e577d82af2ae7fe','Draft bill for Acme',X'7B2276656E646F72223A2241636D65222C22616D6F756E74223A313235307D',X'7B2262696C6C223A317D',4952284709.29241);
INSERT INTO "lasthop_effect_contents" VALUES('663e4eb297652524ddad0430','refund(order=A-1)',X'7B226F72646572223A22412D31227D',NULL,4.95228470932093048102e+09);
INSERT INTO "lasthop_effect_contents" VALUES('663e4eb29f35706175a917e3','refund(order=A-2)',X'7B226F72646572223A22412D32227D',NULL,4952284709.39255);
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
INSERT INTO "lasthop_effects" VALUES('663e4eb28e577d82af2ae7fe','ebc73502240f758d75041d6752ffc13c','663e4eb1deb707c8e7908b84',1048577,'done',1.79868470929240798945e+09,NULL,'{"id":"663e4eb28e577d82af2ae7fe","task_key":"ebc73502240f758d75041d6752ffc13c","run_id":"663e4eb1deb707c8e7908b84","root_id":"663e4eb1deb707c8e7908b84","tool":"create_bill","key":"eb35911315724bd71ad545078cb20fc4","arguments_digest":"eb35911315724bd71ad545078cb20fc4","status":"done","started_at":1798684709.292408,"driven_at":1798684709.292408,"marks":["998b091b226d9b4de290c2f1b6221db6","1145d158aa0d3a238c525fb93e7223b4","eb35911315724bd71ad545078cb20fc4"],"process":"example 8470 64502","has_ended":true,"delivered":true,"origin":"tests.support.billing:Billing.__init__.<locals>.create_bill"}',NULL);
INSERT INTO "lasthop_effects" VALUES('663e4eb297652524ddad0430','540dca6a7842dbd4b692d2451d7f096e','663e4eb29748075f04543797',1048577,'in_doubt',1.79868470932092952728e+09,NULL,'{"id":"663e4eb297652524ddad0430","task_key":"540dca6a7842dbd4b692d2451d7f096e","run_id":"663e4eb29748075f04543797","root_id":"663e4eb2973c0690b04ec34e","tool":"refund","key":"7a6386acd350d83955d0bf2e9e3406e9","arguments_digest":"7a6386acd350d83955d0bf2e9e3406e9","status":"in_doubt","started_at":1798684709.3209295,"driven_at":1798684709.3209295,"process":"example 8470 64502","has_ended":true,"origin":"__main__:_fill.<locals>.refund","result_schema":"{\"type\":\"string\"}"}',NULL);
INSERT INTO "lasthop_effects" VALUES('663e4eb29f35706175a917e3','126b798e5a31e57806b0785567455a73','663e4eb29effebb09ae1b1bb',4194305,'done',1.79868470935279226299e+09,NULL,'{"id":"663e4eb29f35706175a917e3","task_key":"126b798e5a31e57806b0785567455a73","run_id":"663e4eb29effebb09ae1b1bb","root_id":"663e4eb29effebb09ae1b1bb","tool":"refund","key":"429b80247de7ea1eb8d4f5610d009499","arguments_digest":"429b80247de7ea1eb8d4f5610d009499","status":"done","started_at":1798684709.3527923,"driven_at":1798684709.3527923,"process":"example 8470 64502","has_ended":true,"decision":"happened","decided_by":"operator","decided_at":1798684709.3925502,"past_decisions":[{"decision":"not_happened","by":"operator","at":1798684709.3679438},{"decision":"taken_back","by":"operator","at":1798684709.3839705},{"decision":"happened","by":"operator","at":1798684709.3925502}],"origin":"__main__:_fill.<locals>.refund","result_schema":"{\"type\":\"string\"}"}',NULL);
CREATE TABLE lasthop_events (
	position BIGINT NOT NULL, 
	id TEXT NOT NULL, 
	type TEXT NOT NULL, 
	agent TEXT, 
	added_at DOUBLE NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (position)
);
INSERT INTO "lasthop_events" VALUES(1,'evt_35be1abbce8413606de0e3601b87ace2','decision.made','support',1.79868470937083959572e+09,'{"id":"evt_35be1abbce8413606de0e3601b87ace2","type":"decision.made","at":1798684709.3679438,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663e4eb29effebb09ae1b1bb","effect_id":"663e4eb29f35706175a917e3","version":2,"tool":"refund","decision":"not_happened","decided_by":"operator","undecided":0,"state":"finished","retry_safety":"safe","can_retry":false},"path":"/runs/663e4eb29effebb09ae1b1bb"}');
INSERT INTO "lasthop_events" VALUES(2,'evt_fa037396a1ec7be56d5777fab65c17a0','decision.taken_back','support',1.79868470938635921473e+09,'{"id":"evt_fa037396a1ec7be56d5777fab65c17a0","type":"decision.taken_back","at":1798684709.3839705,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663e4eb29effebb09ae1b1bb","effect_id":"663e4eb29f35706175a917e3","version":3,"tool":"refund","decision":"taken_back","decided_by":"operator","undecided":1,"state":"finished","retry_safety":"needs_decision","can_retry":false},"path":"/runs/663e4eb29effebb09ae1b1bb"}');
INSERT INTO "lasthop_events" VALUES(3,'evt_77a03196dfa502b985d9ea9e7d91f531','decision.made','support',1.79868470939480781549e+09,'{"id":"evt_77a03196dfa502b985d9ea9e7d91f531","type":"decision.made","at":1798684709.3925502,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663e4eb29effebb09ae1b1bb","effect_id":"663e4eb29f35706175a917e3","version":4,"tool":"refund","decision":"happened","decided_by":"operator","undecided":0,"state":"finished","retry_safety":"resumes","can_retry":false},"path":"/runs/663e4eb29effebb09ae1b1bb"}');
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
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',0,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"request_sent","seq":0,"at":1798684709.2742934,"turn":0,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","pins_missing":1,"messages":1}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',1,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"response_began","seq":1,"at":1798684709.277273,"request":0,"status":200}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',2,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"request_ended","seq":2,"at":1798684709.2776568,"request":0,"outcome":"ok","served_model":"gpt-4.1-mini","usage":{"input_tokens":120,"output_tokens":20,"cost_usd":0.00008},"calls":[{"tool":"create_bill","declared":true,"digest":"7a7f81390033275c"}],"price_as":"gpt-4.1-mini","price_at":"http://127.0.0.1/v1"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',3,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"tool_started","seq":3,"at":1798684709.295785,"tool":"create_bill","effect_id":"663e4eb28e577d82af2ae7fe","digest":"7a7f81390033275c","origin":[0,0]}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',4,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"tool_ended","seq":4,"at":1798684709.2963552,"started":3,"outcome":"ok","digest":"a99b4e7ff1e8cff5"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',5,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"request_sent","seq":5,"at":1798684709.2983117,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","results":[{"digest":"2de12409c7d1fbd9","outcome":"ok","proposed_by":0}],"pins_missing":1,"messages":3}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',6,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"response_began","seq":6,"at":1798684709.303669,"request":5,"status":429}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',7,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"request_ended","seq":7,"at":1798684709.3045318,"request":5,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb1deb707c8e7908b84:7"}}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',8,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"request_sent","seq":8,"at":1798684709.307415,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1,"messages":3}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',9,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"response_began","seq":9,"at":1798684709.3083575,"request":8,"status":429}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',10,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"request_ended","seq":10,"at":1798684709.3086457,"request":8,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb1deb707c8e7908b84:10"}}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',11,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"request_sent","seq":11,"at":1798684709.3111262,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1,"messages":3}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',12,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"response_began","seq":12,"at":1798684709.3120182,"request":11,"status":429}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',13,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"request_ended","seq":13,"at":1798684709.312333,"request":11,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb1deb707c8e7908b84:13"}}');
INSERT INTO "lasthop_facts" VALUES('663e4eb1deb707c8e7908b84',14,'663e4eb1deb707c8e7908b84f01ea171','{"kind":"run_ended","seq":14,"at":1798684709.3135638,"failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb1deb707c8e7908b84:13"}}');
INSERT INTO "lasthop_facts" VALUES('663e4eb2973c0690b04ec34e',0,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"block_named","seq":0,"at":1798684709.3228385,"block":"A"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb2973c0690b04ec34e',1,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"revision_proposed","seq":1,"at":1798684709.3229098,"block":"A","revision":"663e4eb29809e5394a47ad71","digest":"3ed8cf926c2ced911e4b98c6fb5dac8b"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb2973c0690b04ec34e',2,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"revision_step","seq":2,"at":1798684709.3233316,"block":"A","revision":"663e4eb29809e5394a47ad71","step":"validated"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb2973c0690b04ec34e',3,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"revision_step","seq":3,"at":1798684709.3233387,"block":"A","revision":"663e4eb29809e5394a47ad71","step":"committed"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb2973c0690b04ec34e',4,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"revision_step","seq":4,"at":1798684709.3233433,"block":"A","revision":"663e4eb29809e5394a47ad71","step":"emitted","sequence":1,"proof":"00b48952b9d58bd22f0e3da01db4acec"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb2973c0690b04ec34e',5,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"run_ended","seq":5,"at":1798684709.3335607}');
INSERT INTO "lasthop_facts" VALUES('663e4eb29748075f04543797',0,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"tool_started","seq":0,"at":1798684709.3221822,"tool":"refund","effect_id":"663e4eb297652524ddad0430","digest":"71c47cac473c8a3e"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb29748075f04543797',1,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"tool_ended","seq":1,"at":1798684709.3227093,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"663e4eb29748075f04543797:1"},"code":"timeout","digest":"12679b92789d1aa7"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb29748075f04543797',2,'663e4eb2973c0690b04ec34effa6fc16','{"kind":"run_ended","seq":2,"at":1798684709.3227952}');
INSERT INTO "lasthop_facts" VALUES('663e4eb29effebb09ae1b1bb',0,'663e4eb29effebb09ae1b1bbe218ad14','{"kind":"tool_started","seq":0,"at":1798684709.3553853,"tool":"refund","effect_id":"663e4eb29f35706175a917e3","digest":"31b16f014a110547"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb29effebb09ae1b1bb',1,'663e4eb29effebb09ae1b1bbe218ad14','{"kind":"tool_ended","seq":1,"at":1798684709.3558543,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"663e4eb29effebb09ae1b1bb:1"},"code":"timeout","digest":"7a7b4f895123fa06"}');
INSERT INTO "lasthop_facts" VALUES('663e4eb29effebb09ae1b1bb',2,'663e4eb29effebb09ae1b1bbe218ad14','{"kind":"run_ended","seq":2,"at":1798684709.3559387}');
INSERT INTO "lasthop_facts" VALUES('8d88ace5829ae1f831653d34f5bf62b3',0,'8d88ace5829ae1f831653d34f5bf62b3','[{"kind":"imported","seq":0,"at":1798684709.4307575},{"kind":"request_sent","seq":1,"at":1798684709.4307575,"turn":1,"api":"transcript","host":""},{"kind":"response_began","seq":2,"at":1798684709.4307575,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1798684709.4307575,"request":1,"outcome":"ok","calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1798684709.4307575,"tool":"create_bill","effect_id":"8d88ace5829ae1f831653d34f5bf62b3:4","digest":"b27a2e8beb9a0865","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1798684709.4307575,"started":4,"outcome":"ok","digest":"576c34835309249f","effect":"done"},{"kind":"request_sent","seq":6,"at":1798684709.4307575,"turn":6,"api":"transcript","host":"","results":[{"digest":"576c34835309249f","outcome":"ok","proposed_by":1}]},{"kind":"response_began","seq":7,"at":1798684709.4307575,"request":6,"status":null},{"kind":"request_ended","seq":8,"at":1798684709.4307575,"request":6,"outcome":"ok"},{"kind":"blind_spot","seq":9,"at":1798684709.4307575}]');
INSERT INTO "lasthop_facts" VALUES('abababababababababababababababab',0,'abababababababababababababababab','[{"kind":"imported","seq":0,"at":1790000001.0,"missing_parents":1},{"kind":"request_sent","seq":1,"at":1790000001.0,"turn":1,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":2,"at":1790000001.1,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1790000001.1,"request":1,"outcome":"ok","usage":{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},"calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1790000002.0,"tool":"create_bill","effect_id":"abababababababababababababababab:4","digest":"b9b7b423700cf86f","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1790000002.1,"started":4,"outcome":"ok","digest":"4fb7029b2d5810ea","effect":"done"},{"kind":"request_sent","seq":6,"at":1790000003.0,"turn":6,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":7,"at":1790000003.1,"request":6,"status":429},{"kind":"request_ended","seq":8,"at":1790000003.1,"request":6,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","error_type":"RateLimitError","source":"abababababababababababababababab:-5"}},{"kind":"blind_spot","seq":9,"at":1790000003.1}]');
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
INSERT INTO "lasthop_judgements" VALUES('663e4eb2973c0690b04ec34e','thumbs','judged',0,NULL,1.79868470934187698359e+09,NULL);
CREATE TABLE lasthop_knowledge (
	task_key TEXT NOT NULL, 
	id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (task_key, id)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','663e4eb28c3f04a66b8dee97','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663e4eb1deb707c8e7908b84","id":"663e4eb28c3f04a66b8dee97","at":1798684709.2746196,"learned":[],"marks":["998b091b226d9b4de290c2f1b6221db6","1145d158aa0d3a238c525fb93e7223b4","eb35911315724bd71ad545078cb20fc4"],"predates":[]}');
INSERT INTO "lasthop_knowledge" VALUES('ebc73502240f758d75041d6752ffc13c','663e4eb29211e10cc0f593d4','{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663e4eb1deb707c8e7908b84","id":"663e4eb29211e10cc0f593d4","at":1798684709.2984755,"learned":["663e4eb28e577d82af2ae7fe"],"marks":[],"predates":[]}');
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
INSERT INTO "lasthop_messages" VALUES('663e4eb1deb707c8e7908b84',7,'Rate limit reached.','Rate limit reached.',4.95228470930454635606e+09);
INSERT INTO "lasthop_messages" VALUES('663e4eb1deb707c8e7908b84',10,'Rate limit reached.','Rate limit reached.',4.95228470930865669269e+09);
INSERT INTO "lasthop_messages" VALUES('663e4eb1deb707c8e7908b84',13,'Rate limit reached.','Rate limit reached.',4.95228470931234359721e+09);
INSERT INTO "lasthop_messages" VALUES('abababababababababababababababab',-5,'Error code: 429 - Rate limit reached.','',4.95228470941418933868e+09);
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
INSERT INTO "lasthop_pins" VALUES('session:chat','2db1e1cdf4d2233fa4694080ba36dada','Never bill twice.',1.79868470905969333648e+09);
CREATE TABLE lasthop_receipts (
	task_key TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	step TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (task_key, revision, step)
)
 WITHOUT ROWID

;
INSERT INTO "lasthop_receipts" VALUES('540dca6a7842dbd4b692d2451d7f096e','663e4eb29809e5394a47ad71','rendered',1.79868470933297801015e+09);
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
INSERT INTO "lasthop_runs" VALUES('663e4eb1deb707c8e7908b84','{"id":"663e4eb1deb707c8e7908b84","correlation_id":"663e4eb1deb707c8e7908b84f01ea171","root_id":"663e4eb1deb707c8e7908b84","task_key":"ebc73502240f758d75041d6752ffc13c","agent":"billing","started_at":1798684708.5638556,"mode":"guard","lost_after":30.0,"session":"chat","task":"message-1","tags":{"workspace":"acme"},"tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"limits":[{"owner":"663e4eb1deb707c8e7908b84","budget":{"model_calls":9}}]}','ebc73502240f758d75041d6752ffc13c','billing','chat','message-1',NULL,1,1,1.79868470856385564808e+09,1.79868470856385564808e+09,1.79868470932391405102e+09,30.0,NULL,'stopped','provider_dispatch','rate_limited',1.79868470931356382374e+09,NULL,NULL,'{"gpt-4.1-mini":{"requests":1,"input_tokens":120,"output_tokens":20,"cost_usd":0.00008}}',NULL,NULL,NULL,NULL,NULL,1,NULL);
INSERT INTO "lasthop_runs" VALUES('663e4eb2973c0690b04ec34e','{"id":"663e4eb2973c0690b04ec34e","correlation_id":"663e4eb2973c0690b04ec34effa6fc16","root_id":"663e4eb2973c0690b04ec34e","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"support","started_at":1798684709.3196545,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}','540dca6a7842dbd4b692d2451d7f096e','support','other','refund',NULL,1,1,1.79868470931965446476e+09,1.79868470931965446476e+09,1.79868470933441328999e+09,30.0,NULL,'finished',NULL,NULL,1.79868470933356070515e+09,NULL,NULL,'{}',NULL,NULL,NULL,NULL,NULL,2,NULL);
INSERT INTO "lasthop_runs" VALUES('663e4eb29748075f04543797','{"id":"663e4eb29748075f04543797","correlation_id":"663e4eb2973c0690b04ec34effa6fc16","root_id":"663e4eb2973c0690b04ec34e","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"helper","started_at":1798684709.3198144,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","parent_id":"663e4eb2973c0690b04ec34e","tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"depth":1}','540dca6a7842dbd4b692d2451d7f096e','helper','other','refund','663e4eb2973c0690b04ec34e',2,1,1.79868470931981444356e+09,1.79868470931981444356e+09,1.7986847093259041309e+09,30.0,NULL,'finished',NULL,NULL,1.79868470932279515264e+09,NULL,NULL,'{}',NULL,NULL,NULL,NULL,NULL,2,NULL);
INSERT INTO "lasthop_runs" VALUES('663e4eb29effebb09ae1b1bb','{"id":"663e4eb29effebb09ae1b1bb","correlation_id":"663e4eb29effebb09ae1b1bbe218ad14","root_id":"663e4eb29effebb09ae1b1bb","task_key":"126b798e5a31e57806b0785567455a73","agent":"support","started_at":1798684709.3514628,"mode":"guard","lost_after":30.0,"session":"decided","task":"refund","tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}','126b798e5a31e57806b0785567455a73','support','decided','refund',NULL,1,1,1.798684709351462841e+09,1.798684709351462841e+09,1.79868470935673260683e+09,30.0,NULL,'finished',NULL,NULL,1.79868470935593867303e+09,NULL,NULL,'{}',NULL,NULL,NULL,NULL,NULL,1,NULL);
INSERT INTO "lasthop_runs" VALUES('abababababababababababababababab','{"id":"abababababababababababababababab","correlation_id":"abababababababababababababababab","root_id":"abababababababababababababababab","task_key":"abababababababababababababababab","agent":"shop","started_at":1790000001.0,"mode":"observe","lost_after":0,"session":"chat-1","source":"otlp","place":"given.json:1","trace_id":"abababababababababababababababab"}','abababababababababababababababab','shop','chat-1',NULL,NULL,1,1,1790000001.0,1790000001.0,1.7986847094285886287e+09,0.0,NULL,'unknown',NULL,NULL,NULL,NULL,NULL,'{"unknown":{"requests":1,"input_tokens":100,"output_tokens":10,"cost_usd":0.000021}}',NULL,'otlp',NULL,NULL,NULL,1,NULL);
INSERT INTO "lasthop_runs" VALUES('8d88ace5829ae1f831653d34f5bf62b3','{"id":"8d88ace5829ae1f831653d34f5bf62b3","correlation_id":"8d88ace5829ae1f831653d34f5bf62b3","root_id":"8d88ace5829ae1f831653d34f5bf62b3","task_key":"8d88ace5829ae1f831653d34f5bf62b3","agent":"transcript","started_at":1798684709.4307575,"mode":"observe","lost_after":0,"source":"transcript","place":"given.json:1"}','8d88ace5829ae1f831653d34f5bf62b3','transcript',NULL,NULL,NULL,1,1,1.79868470943075752259e+09,1.79868470943075752259e+09,1.79868470943382382392e+09,0.0,NULL,'unknown',NULL,NULL,NULL,NULL,NULL,'{"unknown":{"requests":2,"uncounted":2,"unpriced":2,"cost_usd":0.0}}',NULL,'transcript',NULL,NULL,NULL,1,NULL);
CREATE TABLE lasthop_settings (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "lasthop_settings" VALUES('secret','a92a0cf459f3cc17eb63f50f70665f18c6758c49d523de4004fe723667778e73');
INSERT INTO "lasthop_settings" VALUES('folding','its row is the lock');
INSERT INTO "lasthop_settings" VALUES('events_since','0');
INSERT INTO "lasthop_settings" VALUES('pruned_at','1798684709.2428265');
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
INSERT INTO "lasthop_tags" VALUES('663e4eb1deb707c8e7908b84','workspace','acme',1.79868470856385564808e+09);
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
INSERT INTO "lasthop_tape" VALUES('663e4eb1deb707c8e7908b84',2,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":0,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"c8a85ea946fa900b77325d5cbb78eb5b","generated_at":1798684709.280943,"status":200,"headers":{"content-type":"application/json"},"is_healthy":true,"outline":"fb9f9e4239690679873a106df105e5aa","conversation":"630c65613d4f0f43:663e4eb28bd2003c29adb924","run_id":"663e4eb1deb707c8e7908b84","seq":2,"at":1798684709.2776568,"key":"78a47a66ecdb40f9b978c0e5a920015c","body":"d79c7d4eca0c177e05a3c79d2d2d3f7a"}',4.95228470928605175004e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb1deb707c8e7908b84',4,1,'{"kind":"call","tool":"create_bill","arguments":"83c0bd8d45a1834703af076515691a26","is_write":true,"effect_status":"done","proposed":true,"origin":"tests.support.billing:Billing.__init__.<locals>.create_bill","run_id":"663e4eb1deb707c8e7908b84","seq":4,"at":1798684709.2963552,"key":"126bc5e43a137799285e4cef135a6c86","body":"92617c7bd89bd5d18473989546fed97b"}',4952284709.32171);
INSERT INTO "lasthop_tape" VALUES('663e4eb1deb707c8e7908b84',7,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798684709.3048773,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663e4eb28bd2003c29adb924","run_id":"663e4eb1deb707c8e7908b84","seq":7,"at":1798684709.3045318,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95228470932196521755e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb1deb707c8e7908b84',10,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798684709.308809,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663e4eb28bd2003c29adb924","run_id":"663e4eb1deb707c8e7908b84","seq":10,"at":1798684709.3086457,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4.95228470932203102125e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb1deb707c8e7908b84',13,1,'{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798684709.3124802,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663e4eb28bd2003c29adb924","run_id":"663e4eb1deb707c8e7908b84","seq":13,"at":1798684709.312333,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}',4952284709.32209);
INSERT INTO "lasthop_tape" VALUES('663e4eb29748075f04543797',1,1,'{"kind":"call","tool":"refund","arguments":"1151cd4579093351fe36551f3a2cb4fc","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","origin":"__main__:_fill.<locals>.refund","run_id":"663e4eb29748075f04543797","seq":1,"at":1798684709.3227093,"key":"844f9a0275bd9bf1d7b5d60b3870249d","body":"79411a6558257c19cf8120798eb9c3bf"}',4.9522847093256244658e+09);
INSERT INTO "lasthop_tape" VALUES('663e4eb29effebb09ae1b1bb',1,1,'{"kind":"call","tool":"refund","arguments":"136f21664053df2c9668da6c318c0512","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","origin":"__main__:_fill.<locals>.refund","run_id":"663e4eb29effebb09ae1b1bb","seq":1,"at":1798684709.3558543,"key":"eeb0e6e2e7c9c0ffc522f59aed8c993a","body":"79411a6558257c19cf8120798eb9c3bf"}',4.95228470935647583023e+09);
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
INSERT INTO "lasthop_tokens" VALUES('88d41a3c8e57827b02be33d5925d1e71','dashboard','reader','operator','2026-01-01T00:00:00Z');
CREATE TABLE lasthop_traces (
	id TEXT NOT NULL, 
	import_id TEXT, 
	idle_since DOUBLE, 
	body TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "lasthop_traces" VALUES('abababababababababababababababab','test',NULL,'{"id":"abababababababababababababababab","source":"otlp","spans":[["0000000000000002","0000000000000001",1790000001.0,1790000001.1,"model",false,null,"shop","chat-1",null,null,["gpt-4o-mini",null,"",{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},null,0,[["create_bill","37cfc7181cd21c4d","b9b7b423700cf86f",true]],false,null,null,"5dd28bdacf151583",null,false,null,null],null,[],[],false],["0000000000000003","0000000000000001",1790000002.0,1790000002.1,"tool",false,null,"shop",null,null,null,null,["create_bill","37cfc7181cd21c4d",null,true],[["ok",null,null,"4fb7029b2d5810ea",null,false,null]],[],false],["0000000000000004","0000000000000001",1790000003.0,1790000003.1,"model",false,null,"shop",null,429,["RateLimitError","a23de53e771e212b",null,{"stage":"provider_dispatch","cause":"rate_limited","retry":"later"}],["gpt-4o-mini",null,"",null,null,0,null,false,null,null,"5dd28bdacf151583",null,false,null,null],null,[],[],false]],"seen_at":1798684709.412406,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO "lasthop_traces" VALUES('8d88ace5829ae1f831653d34f5bf62b3','test',NULL,'{"id":"8d88ace5829ae1f831653d34f5bf62b3","source":"transcript","spans":[["0000000000000001",null,1,null,"agent",false,null,"transcript",null,null,null,null,null,[],[],false],["0000000000000002","0000000000000001",2,2,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[["create_bill","821ffb3f567bd090","b27a2e8beb9a0865",true]],false,null,null,"",null,false,null,null],null,[],[],false],["0000000000000003","0000000000000001",3,3,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[],false,null,null,"",null,false,null,null],null,[["ok","821ffb3f567bd090",null,"576c34835309249f",null,false,null]],[],false]],"seen_at":1798684709.4307575,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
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
INSERT INTO "lasthop_wakes" VALUES('663e4eb2acabde637678c3a9','fleet','eu-west','state','node-7 is down',NULL,1.79868470940813374517e+09,NULL,1.79868470940813374517e+09,1,'{"node": 7}',4.95228470940813350663e+09);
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