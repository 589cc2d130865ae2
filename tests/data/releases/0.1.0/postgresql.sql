SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.lasthop_agent_tasks (
    id text NOT NULL,
    agent text NOT NULL,
    session text NOT NULL,
    is_reset boolean NOT NULL,
    epoch bigint NOT NULL,
    wakes integer NOT NULL,
    state text NOT NULL,
    attempts integer NOT NULL,
    forgiven integer NOT NULL,
    created_at double precision NOT NULL,
    due_at double precision NOT NULL,
    started_at double precision,
    ended_at double precision,
    worker text,
    claim text,
    run_id text,
    cause text,
    diagnosis text,
    is_for_human boolean NOT NULL,
    is_for_state boolean NOT NULL
);
CREATE TABLE public.lasthop_agents (
    name text NOT NULL,
    body text NOT NULL,
    timer_session text,
    next_tick_at double precision,
    last_tick_at double precision
);
CREATE TABLE public.lasthop_blobs (
    conversation text NOT NULL,
    digest text NOT NULL,
    is_compressed boolean NOT NULL,
    expires_at double precision NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE public.lasthop_cancellations (
    session text NOT NULL,
    at double precision NOT NULL,
    by text NOT NULL
);
CREATE TABLE public.lasthop_counters (
    name text NOT NULL,
    value bigint NOT NULL
);
CREATE TABLE public.lasthop_effect_contents (
    effect_id text NOT NULL,
    summary text,
    arguments bytea NOT NULL,
    result bytea,
    expires_at double precision NOT NULL
);
CREATE TABLE public.lasthop_effects (
    id text NOT NULL,
    task_key text NOT NULL,
    run_id text NOT NULL,
    revision bigint NOT NULL,
    status text NOT NULL,
    started_at double precision NOT NULL,
    holds_session text,
    body text NOT NULL
);
CREATE TABLE public.lasthop_error_bodies (
    error_id text NOT NULL,
    folded text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.lasthop_error_tags (
    error_id text NOT NULL,
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.lasthop_error_tallies (
    fingerprint text NOT NULL,
    minute bigint NOT NULL,
    suppressed bigint NOT NULL,
    dropped bigint NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.lasthop_error_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.lasthop_error_writers (
    id text NOT NULL,
    batch bigint NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.lasthop_errors (
    id text NOT NULL,
    at double precision NOT NULL,
    fingerprint text NOT NULL,
    level text NOT NULL,
    status integer,
    request_id text,
    run_id text,
    session text,
    task text,
    expires_at double precision NOT NULL
);
CREATE TABLE public.lasthop_evidence (
    investigation_id text NOT NULL,
    "position" integer NOT NULL,
    kind text NOT NULL,
    session text,
    facts text NOT NULL,
    content text
);
CREATE TABLE public.lasthop_facts (
    run_id text NOT NULL,
    seq bigint NOT NULL,
    correlation_id text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.lasthop_investigations (
    id text NOT NULL,
    title text NOT NULL,
    status text NOT NULL,
    source text NOT NULL,
    query text NOT NULL,
    is_truncated boolean NOT NULL,
    created_by text NOT NULL,
    created_at text NOT NULL
);
CREATE TABLE public.lasthop_judgements (
    run_id text NOT NULL,
    evaluator text NOT NULL,
    status text NOT NULL,
    ok boolean,
    score double precision,
    at double precision NOT NULL
);
CREATE TABLE public.lasthop_knowledge (
    task_key text NOT NULL,
    id text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.lasthop_losses (
    batch_id text NOT NULL,
    at double precision NOT NULL,
    count bigint NOT NULL
);
CREATE TABLE public.lasthop_messages (
    run_id text NOT NULL,
    seq bigint NOT NULL,
    text text NOT NULL,
    shareable text NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.lasthop_meters (
    task_key text NOT NULL,
    name text NOT NULL,
    value double precision NOT NULL,
    breach text
);
CREATE TABLE public.lasthop_notes (
    investigation_id text NOT NULL,
    id text NOT NULL,
    kind text NOT NULL,
    text text NOT NULL,
    by text NOT NULL,
    at text NOT NULL,
    withdrawn_by text,
    withdrawn_at text,
    withdrawn_because text
);
CREATE TABLE public.lasthop_pins (
    conversation text NOT NULL,
    digest text NOT NULL,
    text text,
    at double precision NOT NULL
);
CREATE TABLE public.lasthop_receipts (
    task_key text NOT NULL,
    revision text NOT NULL,
    step text NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.lasthop_resets (
    session text NOT NULL,
    epoch bigint NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.lasthop_runs (
    id text NOT NULL,
    header text NOT NULL,
    task_key text NOT NULL,
    agent text NOT NULL,
    session text,
    task text,
    parent_id text,
    number bigint NOT NULL,
    attempt bigint,
    started_at double precision NOT NULL,
    opened_at double precision NOT NULL,
    heartbeat_at double precision NOT NULL,
    lost_after double precision NOT NULL,
    forgotten_at double precision,
    state text NOT NULL,
    blocker text,
    cause text,
    ended_at double precision,
    dismissed_as text,
    retry_granted_at double precision,
    spend text,
    has_rejection boolean,
    source text
);
CREATE TABLE public.lasthop_settings (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.lasthop_tags (
    run_id text NOT NULL,
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.lasthop_tape (
    run_id text NOT NULL,
    seq bigint NOT NULL,
    is_whole boolean NOT NULL,
    body text NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.lasthop_tape_reads (
    id text NOT NULL,
    run_id text NOT NULL,
    at double precision NOT NULL,
    reader text NOT NULL,
    purpose text NOT NULL
);
CREATE TABLE public.lasthop_traces (
    id text NOT NULL,
    import_id text,
    idle_since double precision,
    body text NOT NULL
);
CREATE TABLE public.lasthop_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.lasthop_wakes (
    id text NOT NULL,
    agent text NOT NULL,
    session text NOT NULL,
    priority text NOT NULL,
    reason text NOT NULL,
    key text,
    at double precision NOT NULL,
    task text,
    created_at double precision NOT NULL,
    has_data boolean NOT NULL,
    data text,
    expires_at double precision NOT NULL
);
CREATE TABLE public.lasthop_workers (
    id text NOT NULL,
    body text NOT NULL
);
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '1ff9ab345f96706998d8c080a3033e73', false, 4951824260.6378, '\x7b22636f6e74656e74223a2242696c6c2041636d652e222c22726f6c65223a2275736572227d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '667d0d14fa549922c8759a0ebcb3bfd4', false, 4951824260.6378, '\x7b226964223a202273637269707465645f38222c202263726561746564223a20313739303030303030302c20226d6f64656c223a20226770742d342e312d6d696e69222c20226f626a656374223a2022636861742e636f6d706c6574696f6e222c202263686f69636573223a205b7b22696e646578223a20302c20226d657373616765223a207b22726f6c65223a2022617373697374616e74222c2022636f6e74656e74223a206e756c6c2c2022746f6f6c5f63616c6c73223a205b7b226964223a202263616c6c5f385f30222c202274797065223a202266756e6374696f6e222c202266756e6374696f6e223a207b226e616d65223a20226372656174655f62696c6c222c2022617267756d656e7473223a20227b5c2276656e646f725c223a205c2241636d655c222c205c22616d6f756e745c223a20313235307d227d7d5d7d2c202266696e6973685f726561736f6e223a2022746f6f6c5f63616c6c73227d5d2c20227573616765223a207b2270726f6d70745f746f6b656e73223a203132302c2022636f6d706c6574696f6e5f746f6b656e73223a2032302c2022746f74616c5f746f6b656e73223a203134307d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'a78e70ab1ce92b9759bfc608ac695d79', false, 4951824260.6378, '\x7b22617069223a226f70656e61692d63686174222c2273747265616d223a66616c73652c22746f6f6c73223a5b226372656174655f62696c6c225d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'c8a85ea946fa900b77325d5cbb78eb5b', false, 4951824260.6378, '\x203166663961623334356639363730363939386438633038306133303333653733');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '4ce0ff6b31a637df96e83e9e2beaadc1', false, 4951824260.739951, '\x6138386566666366643565636665313061653261353434316533626537353539206664306234336362316534653161636365366466643032306238646435373835');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '745033f9f453209dff40743cf54f41bd', false, 4951824260.739951, '\x7b22636f6e74656e74223a22222c22726f6c65223a22617373697374616e74222c22746f6f6c5f63616c6c73223a5b7b2266756e6374696f6e223a7b22617267756d656e7473223a227b5c2276656e646f725c223a205c2241636d655c222c205c22616d6f756e745c223a20313235307d222c226e616d65223a226372656174655f62696c6c227d2c2274797065223a2266756e6374696f6e227d5d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '83c0bd8d45a1834703af076515691a26', false, 4951824260.739749, '\x7b22616d6f756e74223a313235302c2276656e646f72223a2241636d65227d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '92617c7bd89bd5d18473989546fed97b', false, 4951824260.739749, '\x7b2262696c6c223a317d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'a88effcfd5ecfe10ae2a5441e3be7559', false, 4951824260.739951, '\x6338613835656139343666613930306237373332356435636262373865623562203734353033336639663435333230396466663430373433636635346634316264');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'f6889e142cfc194873bc6e2bfb38a8f0', false, 4951824260.739951, '\x7b2274797065223a20226572726f72222c20226572726f72223a207b2274797065223a2022726174655f6c696d69745f6578636565646564222c2022636f6465223a2022726174655f6c696d69745f6578636565646564222c20226d657373616765223a202252617465206c696d697420726561636865642e227d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'fd0b43cb1e4e1acce6dfd020b8dd5785', false, 4951824260.739951, '\x7b22636f6e74656e74223a227b5c2262696c6c5c223a20317d222c22726f6c65223a22746f6f6c227d');
INSERT INTO public.lasthop_blobs VALUES ('session:other', '1151cd4579093351fe36551f3a2cb4fc', false, 4951824260.788811, '\x7b226f72646572223a22412d31227d');
INSERT INTO public.lasthop_blobs VALUES ('session:other', '79411a6558257c19cf8120798eb9c3bf', false, 4951824260.788811, '\x7b22737461747573223a226661696c6564222c226572726f72223a2274696d656f7574222c22616476696365223a22497420697320756e6b6e6f776e2077686574686572207468697320746f6f6b206566666563742e20446f206e6f7420726570656174206974206f7220776f726b2061726f756e642069743b2074656c6c2074686520757365722e227d');
INSERT INTO public.lasthop_counters VALUES ('session:chat', 1);
INSERT INTO public.lasthop_counters VALUES ('task:ebc73502240f758d75041d6752ffc13c', 1);
INSERT INTO public.lasthop_counters VALUES ('ledger:ebc73502240f758d75041d6752ffc13c', 2);
INSERT INTO public.lasthop_counters VALUES ('session:other', 2);
INSERT INTO public.lasthop_counters VALUES ('task:540dca6a7842dbd4b692d2451d7f096e', 1);
INSERT INTO public.lasthop_counters VALUES ('ledger:540dca6a7842dbd4b692d2451d7f096e', 2);
INSERT INTO public.lasthop_counters VALUES ('session:chat-1', 1);
INSERT INTO public.lasthop_counters VALUES ('agent:transcript', 1);
INSERT INTO public.lasthop_effect_contents VALUES ('66379b64824d7f8e6121e231', 'Draft bill for Acme', '\x7b2276656e646f72223a2241636d65222c22616d6f756e74223a313235307d', '\x7b2262696c6c223a317d', 4951824260.637906);
INSERT INTO public.lasthop_effect_contents VALUES ('66379b649e3cbfaf717dba33', 'refund(order=A-1)', '\x7b226f72646572223a22412d31227d', NULL, 4951824260.752325);
INSERT INTO public.lasthop_effects VALUES ('66379b64824d7f8e6121e231', 'ebc73502240f758d75041d6752ffc13c', '66379b63fb8031135b79e0e1', 2, 'done', 1798224260.637906, NULL, '{"id":"66379b64824d7f8e6121e231","task_key":"ebc73502240f758d75041d6752ffc13c","run_id":"66379b63fb8031135b79e0e1","root_id":"66379b63fb8031135b79e0e1","tool":"create_bill","key":"4dd8b23bd144652d5755cb8b85613560","arguments_digest":"4dd8b23bd144652d5755cb8b85613560","status":"done","started_at":1798224260.637906,"driven_at":1798224260.637906,"marks":["96f47b2d669130b07cf74843c61f0e1f","6818902eb07fc354443e3132c0d77d2d","4dd8b23bd144652d5755cb8b85613560"],"process":"example 26524 2711638","has_ended":true,"delivered":true}');
INSERT INTO public.lasthop_effects VALUES ('66379b649e3cbfaf717dba33', '540dca6a7842dbd4b692d2451d7f096e', '66379b64986a4e59c9a4826e', 2, 'in_doubt', 1798224260.7523246, NULL, '{"id":"66379b649e3cbfaf717dba33","task_key":"540dca6a7842dbd4b692d2451d7f096e","run_id":"66379b64986a4e59c9a4826e","root_id":"66379b64985e616d54135bc3","tool":"refund","key":"1622d36d54e3f1f45b4e1c968fdd814f","arguments_digest":"1622d36d54e3f1f45b4e1c968fdd814f","status":"in_doubt","started_at":1798224260.7523246,"driven_at":1798224260.7523246,"process":"example 26524 2711638","has_ended":true}');
INSERT INTO public.lasthop_error_bodies VALUES ('66379b64b833855d533e3e46', 'keyerror
''vendor''
keyerror: ''vendor''
', '{"id":"66379b64b833855d533e3e46","at":1798224260.8586595,"fingerprint":"6f4fa059d0151f49","level":"error","source":"capture","error_type":"KeyError","message":"''vendor''","location":"release_fixture.py:82","traceback":"KeyError: ''vendor''\n","logger":null,"request_id":null,"method":null,"path":null,"status":null,"run_id":null,"correlation_id":null,"agent":null,"session":null,"task":null,"tags":{},"host":"example","expires_at":4951824260.85866}');
INSERT INTO public.lasthop_error_version VALUES ('0001');
INSERT INTO public.lasthop_error_writers VALUES ('66379b64b82decc09991267b', 1, 1798829060.9614391);
INSERT INTO public.lasthop_errors VALUES ('66379b64b833855d533e3e46', 1798224260.8586595, '6f4fa059d0151f49', 'error', NULL, NULL, NULL, NULL, NULL, 4951824260.85866);
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 0, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"request_sent","seq":0,"at":1798224260.6241627,"turn":0,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","pins_missing":1}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 1, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"response_began","seq":1,"at":1798224260.630815,"request":0,"status":200}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 2, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"request_ended","seq":2,"at":1798224260.6312675,"request":0,"outcome":"ok","served_model":"gpt-4.1-mini","usage":{"input_tokens":120,"output_tokens":20,"cost_usd":0.00008},"calls":[{"tool":"create_bill","declared":true,"digest":"93e04896e21f12af"}],"price_as":"gpt-4.1-mini","price_at":"http://127.0.0.1/v1"}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 3, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"tool_started","seq":3,"at":1798224260.6590214,"tool":"create_bill","effect_id":"66379b64824d7f8e6121e231","digest":"93e04896e21f12af","origin":[0,0]}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 4, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"tool_ended","seq":4,"at":1798224260.6657996,"started":3,"outcome":"ok","digest":"e0c085bd1d7f6360"}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 5, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"request_sent","seq":5,"at":1798224260.6749296,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","results":[{"digest":"598ff989d2cc94b8","outcome":"ok","proposed_by":0}],"pins_missing":1}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 6, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"response_began","seq":6,"at":1798224260.676299,"request":5,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 7, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"request_ended","seq":7,"at":1798224260.6766376,"request":5,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"66379b63fb8031135b79e0e1:7"}}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 8, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"request_sent","seq":8,"at":1798224260.6897454,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 9, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"response_began","seq":9,"at":1798224260.6983504,"request":8,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 10, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"request_ended","seq":10,"at":1798224260.6986928,"request":8,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"66379b63fb8031135b79e0e1:10"}}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 11, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"request_sent","seq":11,"at":1798224260.7084925,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 12, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"response_began","seq":12,"at":1798224260.7107203,"request":11,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 13, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"request_ended","seq":13,"at":1798224260.7138445,"request":11,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"66379b63fb8031135b79e0e1:13"}}');
INSERT INTO public.lasthop_facts VALUES ('66379b63fb8031135b79e0e1', 14, '66379b63fb8031135b79e0e12dc1b7ea', '{"kind":"run_ended","seq":14,"at":1798224260.7225964,"failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"66379b63fb8031135b79e0e1:13"}}');
INSERT INTO public.lasthop_facts VALUES ('66379b64985e616d54135bc3', 0, '66379b64985e616d54135bc3afdc49ea', '{"kind":"block_named","seq":0,"at":1798224260.7609007,"block":"A"}');
INSERT INTO public.lasthop_facts VALUES ('66379b64985e616d54135bc3', 1, '66379b64985e616d54135bc3afdc49ea', '{"kind":"revision_proposed","seq":1,"at":1798224260.7609458,"block":"A","revision":"66379b64a0572927b430fd68","digest":"1fd96207a3bfeb1f7834d78815744b08"}');
INSERT INTO public.lasthop_facts VALUES ('66379b64985e616d54135bc3', 2, '66379b64985e616d54135bc3afdc49ea', '{"kind":"revision_step","seq":2,"at":1798224260.7609942,"block":"A","revision":"66379b64a0572927b430fd68","step":"validated"}');
INSERT INTO public.lasthop_facts VALUES ('66379b64985e616d54135bc3', 3, '66379b64985e616d54135bc3afdc49ea', '{"kind":"revision_step","seq":3,"at":1798224260.7610054,"block":"A","revision":"66379b64a0572927b430fd68","step":"committed"}');
INSERT INTO public.lasthop_facts VALUES ('66379b64985e616d54135bc3', 4, '66379b64985e616d54135bc3afdc49ea', '{"kind":"revision_step","seq":4,"at":1798224260.76101,"block":"A","revision":"66379b64a0572927b430fd68","step":"emitted","sequence":1,"proof":"75b293d6cd2b3f2b1c88d4f5dfb338b5"}');
INSERT INTO public.lasthop_facts VALUES ('66379b64986a4e59c9a4826e', 0, '66379b64985e616d54135bc3afdc49ea', '{"kind":"tool_started","seq":0,"at":1798224260.7529006,"tool":"refund","effect_id":"66379b649e3cbfaf717dba33","digest":"ae19435d24bb9a94"}');
INSERT INTO public.lasthop_facts VALUES ('66379b64986a4e59c9a4826e', 1, '66379b64985e616d54135bc3afdc49ea', '{"kind":"tool_ended","seq":1,"at":1798224260.7607458,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"66379b64986a4e59c9a4826e:1"},"code":"timeout","digest":"6b1e054bc5729297"}');
INSERT INTO public.lasthop_facts VALUES ('66379b64986a4e59c9a4826e', 2, '66379b64985e616d54135bc3afdc49ea', '{"kind":"run_ended","seq":2,"at":1798224260.760873}');
INSERT INTO public.lasthop_facts VALUES ('66379b64985e616d54135bc3', 5, '66379b64985e616d54135bc3afdc49ea', '{"kind":"run_ended","seq":5,"at":1798224260.8142412}');
INSERT INTO public.lasthop_facts VALUES ('abababababababababababababababab', 0, 'abababababababababababababababab', '[{"kind":"imported","seq":0,"at":1790000001.0,"missing_parents":1},{"kind":"request_sent","seq":1,"at":1790000001.0,"turn":1,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":2,"at":1790000001.1,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1790000001.1,"request":1,"outcome":"ok","usage":{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},"calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1790000002.0,"tool":"create_bill","effect_id":"abababababababababababababababab:4","digest":"7c30591bff385c52","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1790000002.1,"started":4,"outcome":"ok","digest":"697878935d00c146","effect":"done"},{"kind":"request_sent","seq":6,"at":1790000003.0,"turn":6,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":7,"at":1790000003.1,"request":6,"status":429},{"kind":"request_ended","seq":8,"at":1790000003.1,"request":6,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","error_type":"RateLimitError","source":"abababababababababababababababab:-5"}},{"kind":"blind_spot","seq":9,"at":1790000003.1}]');
INSERT INTO public.lasthop_facts VALUES ('8d88ace5829ae1f831653d34f5bf62b3', 0, '8d88ace5829ae1f831653d34f5bf62b3', '[{"kind":"imported","seq":0,"at":1798224260.920993},{"kind":"request_sent","seq":1,"at":1798224260.920993,"turn":1,"api":"transcript","host":""},{"kind":"response_began","seq":2,"at":1798224260.920993,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1798224260.920993,"request":1,"outcome":"ok","calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1798224260.920993,"tool":"create_bill","effect_id":"8d88ace5829ae1f831653d34f5bf62b3:4","digest":"fc6942c94fec563a","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1798224260.920993,"started":4,"outcome":"ok","digest":"0dc40aad44ae82a4","effect":"done"},{"kind":"request_sent","seq":6,"at":1798224260.920993,"turn":6,"api":"transcript","host":"","results":[{"digest":"0dc40aad44ae82a4","outcome":"ok","proposed_by":1}]},{"kind":"response_began","seq":7,"at":1798224260.920993,"request":6,"status":null},{"kind":"request_ended","seq":8,"at":1798224260.920993,"request":6,"outcome":"ok"},{"kind":"blind_spot","seq":9,"at":1798224260.920993}]');
INSERT INTO public.lasthop_judgements VALUES ('66379b64985e616d54135bc3', 'thumbs', 'judged', false, NULL, 1798224260.8543444);
INSERT INTO public.lasthop_knowledge VALUES ('ebc73502240f758d75041d6752ffc13c', '66379b647effbf3aad78677a', '{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"66379b63fb8031135b79e0e1","id":"66379b647effbf3aad78677a","at":1798224260.624389,"learned":[],"marks":["96f47b2d669130b07cf74843c61f0e1f","6818902eb07fc354443e3132c0d77d2d","4dd8b23bd144652d5755cb8b85613560"],"predates":[]}');
INSERT INTO public.lasthop_knowledge VALUES ('ebc73502240f758d75041d6752ffc13c', '66379b648b6617098288bdf7', '{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"66379b63fb8031135b79e0e1","id":"66379b648b6617098288bdf7","at":1798224260.6751788,"learned":["66379b64824d7f8e6121e231"],"marks":[],"predates":[]}');
INSERT INTO public.lasthop_messages VALUES ('66379b63fb8031135b79e0e1', 7, 'Rate limit reached.', 'Rate limit reached.', 4951824260.676662);
INSERT INTO public.lasthop_messages VALUES ('66379b63fb8031135b79e0e1', 10, 'Rate limit reached.', 'Rate limit reached.', 4951824260.6987095);
INSERT INTO public.lasthop_messages VALUES ('66379b63fb8031135b79e0e1', 13, 'Rate limit reached.', 'Rate limit reached.', 4951824260.71386);
INSERT INTO public.lasthop_messages VALUES ('abababababababababababababababab', -5, 'Error code: 429 - Rate limit reached.', '', 4951824260.877326);
INSERT INTO public.lasthop_meters VALUES ('ebc73502240f758d75041d6752ffc13c', 'model_calls', 2, NULL);
INSERT INTO public.lasthop_pins VALUES ('session:chat', '2db1e1cdf4d2233fa4694080ba36dada', 'Never bill twice.', 1798224260.0865552);
INSERT INTO public.lasthop_receipts VALUES ('540dca6a7842dbd4b692d2451d7f096e', '66379b64a0572927b430fd68', 'rendered', 1798224260.810195);
INSERT INTO public.lasthop_runs VALUES ('66379b64985e616d54135bc3', '{"id":"66379b64985e616d54135bc3","correlation_id":"66379b64985e616d54135bc3afdc49ea","root_id":"66379b64985e616d54135bc3","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"support","started_at":1798224260.7283275,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","tape_days":36500.0,"host":"example","pid":26524,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}', '540dca6a7842dbd4b692d2451d7f096e', 'support', 'other', 'refund', NULL, 1, 1, 1798224260.7283275, 1798224260.7283275, 1798224260.8182614, 30, NULL, 'finished', NULL, NULL, 1798224260.8142412, NULL, NULL, '{}', NULL, NULL);
INSERT INTO public.lasthop_runs VALUES ('66379b63fb8031135b79e0e1', '{"id":"66379b63fb8031135b79e0e1","correlation_id":"66379b63fb8031135b79e0e12dc1b7ea","root_id":"66379b63fb8031135b79e0e1","task_key":"ebc73502240f758d75041d6752ffc13c","agent":"billing","started_at":1798224260.0858238,"mode":"guard","lost_after":30.0,"session":"chat","task":"message-1","tags":{"workspace":"acme"},"tape_days":36500.0,"host":"example","pid":26524,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"limits":[{"owner":"66379b63fb8031135b79e0e1","budget":{"model_calls":9}}]}', 'ebc73502240f758d75041d6752ffc13c', 'billing', 'chat', 'message-1', NULL, 1, 1, 1798224260.0858238, 1798224260.0858238, 1798224260.7744308, 30, NULL, 'stopped', 'provider_dispatch', 'rate_limited', 1798224260.7225964, NULL, NULL, '{"gpt-4.1-mini":{"requests":1,"input_tokens":120,"output_tokens":20,"cost_usd":0.00008}}', NULL, NULL);
INSERT INTO public.lasthop_runs VALUES ('66379b64986a4e59c9a4826e', '{"id":"66379b64986a4e59c9a4826e","correlation_id":"66379b64985e616d54135bc3afdc49ea","root_id":"66379b64985e616d54135bc3","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"helper","started_at":1798224260.7284904,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","parent_id":"66379b64985e616d54135bc3","tape_days":36500.0,"host":"example","pid":26524,"versions":{"lasthop":"0.1.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"depth":1}', '540dca6a7842dbd4b692d2451d7f096e', 'helper', 'other', 'refund', '66379b64985e616d54135bc3', 2, 1, 1798224260.7284904, 1798224260.7284904, 1798224260.7988877, 30, NULL, 'finished', NULL, NULL, 1798224260.760873, NULL, NULL, '{}', NULL, NULL);
INSERT INTO public.lasthop_runs VALUES ('abababababababababababababababab', '{"id":"abababababababababababababababab","correlation_id":"abababababababababababababababab","root_id":"abababababababababababababababab","task_key":"abababababababababababababababab","agent":"shop","started_at":1790000001.0,"mode":"observe","lost_after":0,"session":"chat-1","source":"otlp","place":"given.json:1","trace_id":"abababababababababababababababab"}', 'abababababababababababababababab', 'shop', 'chat-1', NULL, NULL, 1, 1, 1790000001, 1790000001, 1798224260.907235, 0, NULL, 'unknown', NULL, NULL, NULL, NULL, NULL, '{"unknown":{"requests":1,"input_tokens":100,"output_tokens":10,"cost_usd":0.000021}}', NULL, 'otlp');
INSERT INTO public.lasthop_runs VALUES ('8d88ace5829ae1f831653d34f5bf62b3', '{"id":"8d88ace5829ae1f831653d34f5bf62b3","correlation_id":"8d88ace5829ae1f831653d34f5bf62b3","root_id":"8d88ace5829ae1f831653d34f5bf62b3","task_key":"8d88ace5829ae1f831653d34f5bf62b3","agent":"transcript","started_at":1798224260.920993,"mode":"observe","lost_after":0,"source":"transcript","place":"given.json:1"}', '8d88ace5829ae1f831653d34f5bf62b3', 'transcript', NULL, NULL, NULL, 1, 1, 1798224260.920993, 1798224260.920993, 1798224260.936644, 0, NULL, 'unknown', NULL, NULL, NULL, NULL, NULL, '{"unknown":{"requests":2,"uncounted":2,"unpriced":2,"cost_usd":0.0}}', NULL, 'transcript');
INSERT INTO public.lasthop_settings VALUES ('secret', '3ac318f5aa8003bea412d91fe58cd52d07e1b8a07263299718d2b1fb8e045f89');
INSERT INTO public.lasthop_settings VALUES ('pruned_at', '1798224260.5180347');
INSERT INTO public.lasthop_tags VALUES ('66379b63fb8031135b79e0e1', 'workspace', 'acme');
INSERT INTO public.lasthop_tape VALUES ('66379b63fb8031135b79e0e1', 2, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":0,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"c8a85ea946fa900b77325d5cbb78eb5b","generated_at":1798224260.631619,"status":200,"headers":{"content-type":"application/json"},"is_healthy":true,"run_id":"66379b63fb8031135b79e0e1","seq":2,"at":1798224260.6312675,"key":"78a47a66ecdb40f9b978c0e5a920015c","body":"667d0d14fa549922c8759a0ebcb3bfd4"}', 4951824260.6378);
INSERT INTO public.lasthop_tape VALUES ('66379b63fb8031135b79e0e1', 4, true, '{"kind":"call","tool":"create_bill","arguments":"83c0bd8d45a1834703af076515691a26","is_write":true,"effect_status":"done","proposed":true,"run_id":"66379b63fb8031135b79e0e1","seq":4,"at":1798224260.6657996,"key":"126bc5e43a137799285e4cef135a6c86","body":"92617c7bd89bd5d18473989546fed97b"}', 4951824260.739749);
INSERT INTO public.lasthop_tape VALUES ('66379b63fb8031135b79e0e1', 7, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798224260.676842,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"66379b63fb8031135b79e0e1","seq":7,"at":1798224260.6766376,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4951824260.739951);
INSERT INTO public.lasthop_tape VALUES ('66379b63fb8031135b79e0e1', 10, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798224260.6988993,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"66379b63fb8031135b79e0e1","seq":10,"at":1798224260.6986928,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4951824260.740033);
INSERT INTO public.lasthop_tape VALUES ('66379b63fb8031135b79e0e1', 13, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798224260.714026,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"run_id":"66379b63fb8031135b79e0e1","seq":13,"at":1798224260.7138445,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4951824260.740097);
INSERT INTO public.lasthop_tape VALUES ('66379b64986a4e59c9a4826e', 1, true, '{"kind":"call","tool":"refund","arguments":"1151cd4579093351fe36551f3a2cb4fc","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","run_id":"66379b64986a4e59c9a4826e","seq":1,"at":1798224260.7607458,"key":"844f9a0275bd9bf1d7b5d60b3870249d","body":"79411a6558257c19cf8120798eb9c3bf"}', 4951824260.788811);
INSERT INTO public.lasthop_traces VALUES ('abababababababababababababababab', 'test', NULL, '{"id":"abababababababababababababababab","source":"otlp","spans":[["0000000000000002","0000000000000001",1790000001.0,1790000001.1,"model",false,null,"shop","chat-1",null,null,["gpt-4o-mini",null,"",{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},null,0,[["create_bill","d7260f4ffc33afe3","7c30591bff385c52"]],false,null,null,"0f339fd285529db4"],null,[]],["0000000000000003","0000000000000001",1790000002.0,1790000002.1,"tool",false,null,"shop",null,null,null,null,["create_bill","d7260f4ffc33afe3",null],[["ok",null,null,"697878935d00c146",null,false]]],["0000000000000004","0000000000000001",1790000003.0,1790000003.1,"model",false,null,"shop",null,429,["RateLimitError","ca22b0389bbc0c08",null,{"stage":"provider_dispatch","cause":"rate_limited","retry":"later"}],["gpt-4o-mini",null,"",null,null,0,null,false,null,null,"0f339fd285529db4"],null,[]]],"seen_at":1798224260.8765163,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO public.lasthop_traces VALUES ('8d88ace5829ae1f831653d34f5bf62b3', 'test', NULL, '{"id":"8d88ace5829ae1f831653d34f5bf62b3","source":"transcript","spans":[["0000000000000001",null,1,null,"agent",false,null,"transcript",null,null,null,null,null,[]],["0000000000000003","0000000000000001",3,3,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[["create_bill","e76bbd5e34f12f9a","fc6942c94fec563a"]],false,null,null,""],null,[]],["0000000000000005","0000000000000001",5,5,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[],false,null,null,""],null,[["ok","e76bbd5e34f12f9a",null,"0dc40aad44ae82a4",null,false]]]],"seen_at":1798224260.920993,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO public.lasthop_version VALUES ('0006');
INSERT INTO public.lasthop_wakes VALUES ('66379b64b84bdc0d382ccfa7', 'fleet', 'eu-west', 'state', 'node-7 is down', NULL, 1798224260.864212, NULL, 1798224260.864212, true, '{"node": 7}', 4951824260.864212);
ALTER TABLE ONLY public.lasthop_agent_tasks
    ADD CONSTRAINT lasthop_agent_tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_agents
    ADD CONSTRAINT lasthop_agents_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.lasthop_blobs
    ADD CONSTRAINT lasthop_blobs_pkey PRIMARY KEY (conversation, digest);
ALTER TABLE ONLY public.lasthop_cancellations
    ADD CONSTRAINT lasthop_cancellations_pkey PRIMARY KEY (session);
ALTER TABLE ONLY public.lasthop_counters
    ADD CONSTRAINT lasthop_counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.lasthop_effect_contents
    ADD CONSTRAINT lasthop_effect_contents_pkey PRIMARY KEY (effect_id);
ALTER TABLE ONLY public.lasthop_effects
    ADD CONSTRAINT lasthop_effects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_error_bodies
    ADD CONSTRAINT lasthop_error_bodies_pkey PRIMARY KEY (error_id);
ALTER TABLE ONLY public.lasthop_error_tags
    ADD CONSTRAINT lasthop_error_tags_pkey PRIMARY KEY (error_id, name);
ALTER TABLE ONLY public.lasthop_error_tallies
    ADD CONSTRAINT lasthop_error_tallies_pkey PRIMARY KEY (fingerprint, minute);
ALTER TABLE ONLY public.lasthop_error_version
    ADD CONSTRAINT lasthop_error_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.lasthop_error_writers
    ADD CONSTRAINT lasthop_error_writers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_errors
    ADD CONSTRAINT lasthop_errors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_evidence
    ADD CONSTRAINT lasthop_evidence_pkey PRIMARY KEY (investigation_id, "position");
ALTER TABLE ONLY public.lasthop_facts
    ADD CONSTRAINT lasthop_facts_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY public.lasthop_investigations
    ADD CONSTRAINT lasthop_investigations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_judgements
    ADD CONSTRAINT lasthop_judgements_pkey PRIMARY KEY (run_id, evaluator);
ALTER TABLE ONLY public.lasthop_knowledge
    ADD CONSTRAINT lasthop_knowledge_pkey PRIMARY KEY (task_key, id);
ALTER TABLE ONLY public.lasthop_losses
    ADD CONSTRAINT lasthop_losses_pkey PRIMARY KEY (batch_id);
ALTER TABLE ONLY public.lasthop_messages
    ADD CONSTRAINT lasthop_messages_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY public.lasthop_meters
    ADD CONSTRAINT lasthop_meters_pkey PRIMARY KEY (task_key, name);
ALTER TABLE ONLY public.lasthop_notes
    ADD CONSTRAINT lasthop_notes_pkey PRIMARY KEY (investigation_id, id);
ALTER TABLE ONLY public.lasthop_pins
    ADD CONSTRAINT lasthop_pins_pkey PRIMARY KEY (conversation, digest);
ALTER TABLE ONLY public.lasthop_receipts
    ADD CONSTRAINT lasthop_receipts_pkey PRIMARY KEY (task_key, revision, step);
ALTER TABLE ONLY public.lasthop_resets
    ADD CONSTRAINT lasthop_resets_pkey PRIMARY KEY (session, epoch);
ALTER TABLE ONLY public.lasthop_runs
    ADD CONSTRAINT lasthop_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_settings
    ADD CONSTRAINT lasthop_settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.lasthop_tags
    ADD CONSTRAINT lasthop_tags_pkey PRIMARY KEY (run_id, name);
ALTER TABLE ONLY public.lasthop_tape
    ADD CONSTRAINT lasthop_tape_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY public.lasthop_tape_reads
    ADD CONSTRAINT lasthop_tape_reads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_traces
    ADD CONSTRAINT lasthop_traces_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_version
    ADD CONSTRAINT lasthop_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.lasthop_wakes
    ADD CONSTRAINT lasthop_wakes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_workers
    ADD CONSTRAINT lasthop_workers_pkey PRIMARY KEY (id);
CREATE INDEX lasthop_agent_tasks_by_session ON public.lasthop_agent_tasks USING btree (session, started_at);
CREATE INDEX lasthop_agent_tasks_by_state ON public.lasthop_agent_tasks USING btree (state, ended_at);
CREATE INDEX lasthop_blobs_by_expiry ON public.lasthop_blobs USING btree (expires_at);
CREATE INDEX lasthop_effect_contents_by_expiry ON public.lasthop_effect_contents USING btree (expires_at);
CREATE INDEX lasthop_effects_by_held_session ON public.lasthop_effects USING btree (holds_session) WHERE (holds_session IS NOT NULL);
CREATE INDEX lasthop_effects_by_task ON public.lasthop_effects USING btree (task_key, revision);
CREATE INDEX lasthop_effects_undecided ON public.lasthop_effects USING btree (started_at) WHERE (status = ANY (ARRAY['in_flight'::text, 'in_doubt'::text, 'refused'::text]));
CREATE INDEX lasthop_error_tags_by_value ON public.lasthop_error_tags USING btree (name, value);
CREATE INDEX lasthop_error_tallies_by_expiry ON public.lasthop_error_tallies USING btree (expires_at);
CREATE INDEX lasthop_errors_by_expiry ON public.lasthop_errors USING btree (expires_at);
CREATE INDEX lasthop_errors_by_fingerprint ON public.lasthop_errors USING btree (fingerprint, at, id, level, expires_at);
CREATE INDEX lasthop_errors_by_request ON public.lasthop_errors USING btree (request_id, at);
CREATE INDEX lasthop_errors_by_run ON public.lasthop_errors USING btree (run_id, at);
CREATE INDEX lasthop_errors_by_session ON public.lasthop_errors USING btree (session, at);
CREATE INDEX lasthop_errors_by_task ON public.lasthop_errors USING btree (task, at);
CREATE INDEX lasthop_errors_by_time ON public.lasthop_errors USING btree (at, id);
CREATE INDEX lasthop_evidence_by_session ON public.lasthop_evidence USING btree (session);
CREATE INDEX lasthop_messages_by_expiry ON public.lasthop_messages USING btree (expires_at);
CREATE INDEX lasthop_runs_by_agent ON public.lasthop_runs USING btree (agent, started_at);
CREATE INDEX lasthop_runs_by_session ON public.lasthop_runs USING btree (session, number);
CREATE INDEX lasthop_runs_by_start ON public.lasthop_runs USING btree (started_at, id);
CREATE INDEX lasthop_runs_by_state ON public.lasthop_runs USING btree (state, started_at);
CREATE INDEX lasthop_runs_by_task ON public.lasthop_runs USING btree (task_key);
CREATE INDEX lasthop_runs_unfinished ON public.lasthop_runs USING btree (session, number) WHERE ((state <> 'finished'::text) AND (parent_id IS NULL));
CREATE INDEX lasthop_tags_by_value ON public.lasthop_tags USING btree (name, value);
CREATE INDEX lasthop_tape_by_expiry ON public.lasthop_tape USING btree (expires_at);
CREATE INDEX lasthop_tape_reads_by_run ON public.lasthop_tape_reads USING btree (run_id);
CREATE INDEX lasthop_traces_by_import ON public.lasthop_traces USING btree (import_id, id) WHERE (import_id IS NOT NULL);
CREATE INDEX lasthop_traces_idle ON public.lasthop_traces USING btree (idle_since) WHERE (idle_since IS NOT NULL);
CREATE UNIQUE INDEX lasthop_wakes_by_key ON public.lasthop_wakes USING btree (session, agent, key);
CREATE INDEX lasthop_wakes_by_task ON public.lasthop_wakes USING btree (task, at);
CREATE INDEX lasthop_wakes_pending ON public.lasthop_wakes USING btree (session, at) WHERE (task IS NULL);