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
CREATE TABLE public.lasthop_cost_sheets (
    day bigint NOT NULL,
    agent text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.lasthop_counters (
    name text NOT NULL,
    value bigint NOT NULL
);
CREATE TABLE public.lasthop_deliveries (
    destination text NOT NULL,
    id text NOT NULL,
    body text NOT NULL,
    created_at double precision NOT NULL,
    due_at double precision,
    attempts integer NOT NULL,
    is_claimed boolean NOT NULL
);
CREATE TABLE public.lasthop_destinations (
    id text NOT NULL,
    name text NOT NULL,
    "position" bigint NOT NULL,
    gatherings text NOT NULL,
    seen_at double precision NOT NULL,
    delivered_at double precision,
    failing_since double precision,
    error text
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
    body text NOT NULL,
    is_swept boolean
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
CREATE TABLE public.lasthop_events (
    "position" bigint NOT NULL,
    id text NOT NULL,
    type text NOT NULL,
    agent text,
    added_at double precision NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.lasthop_evidence (
    investigation_id text NOT NULL,
    "position" integer NOT NULL,
    kind text NOT NULL,
    session text,
    facts text NOT NULL,
    content text,
    run_id text,
    task text,
    error_id text,
    fingerprint text
);
CREATE TABLE public.lasthop_facts (
    run_id text NOT NULL,
    seq bigint NOT NULL,
    correlation_id text NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.lasthop_findings (
    run_id text NOT NULL,
    code text NOT NULL,
    agent text NOT NULL,
    started_at double precision NOT NULL
);
CREATE TABLE public.lasthop_folded_tasks (
    task_key text NOT NULL,
    alive_until double precision,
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
    at double precision NOT NULL,
    is_folded boolean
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
CREATE TABLE public.lasthop_run_counts (
    step_s integer NOT NULL,
    bucket bigint NOT NULL,
    agent text NOT NULL,
    state text NOT NULL,
    blocker text NOT NULL,
    cause text NOT NULL,
    runs bigint NOT NULL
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
    source text,
    is_folded boolean,
    dismissed_at double precision,
    is_swept boolean
);
CREATE TABLE public.lasthop_settings (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.lasthop_sign_ins (
    digest text NOT NULL,
    name text NOT NULL,
    role text,
    token text,
    expires_at double precision NOT NULL
);
CREATE TABLE public.lasthop_sweeps (
    process text NOT NULL,
    at double precision NOT NULL,
    error text
);
CREATE TABLE public.lasthop_tags (
    run_id text NOT NULL,
    name text NOT NULL,
    value text NOT NULL,
    started_at double precision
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
    purpose text NOT NULL,
    is_verified boolean
);
CREATE TABLE public.lasthop_tokens (
    digest text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    created_by text NOT NULL,
    created_at text NOT NULL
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
CREATE TABLE public.lasthop_wake_counts (
    agent text NOT NULL,
    session text NOT NULL,
    wakes bigint NOT NULL,
    latest_at double precision NOT NULL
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
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '1ff9ab345f96706998d8c080a3033e73', false, 4952174176.574064, '\x7b22636f6e74656e74223a2242696c6c2041636d652e222c22726f6c65223a2275736572227d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '667d0d14fa549922c8759a0ebcb3bfd4', false, 4952174176.574064, '\x7b226964223a202273637269707465645f38222c202263726561746564223a20313739303030303030302c20226d6f64656c223a20226770742d342e312d6d696e69222c20226f626a656374223a2022636861742e636f6d706c6574696f6e222c202263686f69636573223a205b7b22696e646578223a20302c20226d657373616765223a207b22726f6c65223a2022617373697374616e74222c2022636f6e74656e74223a206e756c6c2c2022746f6f6c5f63616c6c73223a205b7b226964223a202263616c6c5f385f30222c202274797065223a202266756e6374696f6e222c202266756e6374696f6e223a207b226e616d65223a20226372656174655f62696c6c222c2022617267756d656e7473223a20227b5c2276656e646f725c223a205c2241636d655c222c205c22616d6f756e745c223a20313235307d227d7d5d7d2c202266696e6973685f726561736f6e223a2022746f6f6c5f63616c6c73227d5d2c20227573616765223a207b2270726f6d70745f746f6b656e73223a203132302c2022636f6d706c6574696f6e5f746f6b656e73223a2032302c2022746f74616c5f746f6b656e73223a203134307d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'a78e70ab1ce92b9759bfc608ac695d79', false, 4952174176.574064, '\x7b22617069223a226f70656e61692d63686174222c2273747265616d223a66616c73652c22746f6f6c73223a5b226372656174655f62696c6c225d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'c8a85ea946fa900b77325d5cbb78eb5b', false, 4952174176.574064, '\x203166663961623334356639363730363939386438633038306133303333653733');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '4ce0ff6b31a637df96e83e9e2beaadc1', false, 4952174176.606265, '\x6138386566666366643565636665313061653261353434316533626537353539206664306234336362316534653161636365366466643032306238646435373835');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '745033f9f453209dff40743cf54f41bd', false, 4952174176.606265, '\x7b22636f6e74656e74223a22222c22726f6c65223a22617373697374616e74222c22746f6f6c5f63616c6c73223a5b7b2266756e6374696f6e223a7b22617267756d656e7473223a227b5c2276656e646f725c223a205c2241636d655c222c205c22616d6f756e745c223a20313235307d222c226e616d65223a226372656174655f62696c6c227d2c2274797065223a2266756e6374696f6e227d5d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '83c0bd8d45a1834703af076515691a26', false, 4952174176.606039, '\x7b22616d6f756e74223a313235302c2276656e646f72223a2241636d65227d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '92617c7bd89bd5d18473989546fed97b', false, 4952174176.606039, '\x7b2262696c6c223a317d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'a88effcfd5ecfe10ae2a5441e3be7559', false, 4952174176.606265, '\x6338613835656139343666613930306237373332356435636262373865623562203734353033336639663435333230396466663430373433636635346634316264');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'f6889e142cfc194873bc6e2bfb38a8f0', false, 4952174176.606265, '\x7b2274797065223a20226572726f72222c20226572726f72223a207b2274797065223a2022726174655f6c696d69745f6578636565646564222c2022636f6465223a2022726174655f6c696d69745f6578636565646564222c20226d657373616765223a202252617465206c696d697420726561636865642e227d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'fd0b43cb1e4e1acce6dfd020b8dd5785', false, 4952174176.606265, '\x7b22636f6e74656e74223a227b5c2262696c6c5c223a20317d222c22726f6c65223a22746f6f6c227d');
INSERT INTO public.lasthop_blobs VALUES ('session:other', '1151cd4579093351fe36551f3a2cb4fc', false, 4952174176.631552, '\x7b226f72646572223a22412d31227d');
INSERT INTO public.lasthop_blobs VALUES ('session:other', '79411a6558257c19cf8120798eb9c3bf', false, 4952174176.631552, '\x7b22737461747573223a226661696c6564222c226572726f72223a2274696d656f7574222c22616476696365223a22497420697320756e6b6e6f776e2077686574686572207468697320746f6f6b206566666563742e20446f206e6f7420726570656174206974206f7220776f726b2061726f756e642069743b2074656c6c2074686520757365722e227d');
INSERT INTO public.lasthop_blobs VALUES ('session:decided', '136f21664053df2c9668da6c318c0512', false, 4952174176.699298, '\x7b226f72646572223a22412d32227d');
INSERT INTO public.lasthop_blobs VALUES ('session:decided', '79411a6558257c19cf8120798eb9c3bf', false, 4952174176.699298, '\x7b22737461747573223a226661696c6564222c226572726f72223a2274696d656f7574222c22616476696365223a22497420697320756e6b6e6f776e2077686574686572207468697320746f6f6b206566666563742e20446f206e6f7420726570656174206974206f7220776f726b2061726f756e642069743b2074656c6c2074686520757365722e227d');
INSERT INTO public.lasthop_counters VALUES ('session:chat', 1);
INSERT INTO public.lasthop_counters VALUES ('task:ebc73502240f758d75041d6752ffc13c', 1);
INSERT INTO public.lasthop_counters VALUES ('ledger:ebc73502240f758d75041d6752ffc13c', 1048577);
INSERT INTO public.lasthop_counters VALUES ('session:other', 2);
INSERT INTO public.lasthop_counters VALUES ('task:540dca6a7842dbd4b692d2451d7f096e', 1);
INSERT INTO public.lasthop_counters VALUES ('ledger:540dca6a7842dbd4b692d2451d7f096e', 1048577);
INSERT INTO public.lasthop_counters VALUES ('session:decided', 1);
INSERT INTO public.lasthop_counters VALUES ('task:126b798e5a31e57806b0785567455a73', 1);
INSERT INTO public.lasthop_counters VALUES ('ledger:126b798e5a31e57806b0785567455a73', 4194305);
INSERT INTO public.lasthop_counters VALUES ('events', 3);
INSERT INTO public.lasthop_counters VALUES ('session:chat-1', 1);
INSERT INTO public.lasthop_counters VALUES ('agent:transcript', 1);
INSERT INTO public.lasthop_effect_contents VALUES ('663cb2ee59972787ebfdda29', 'Draft bill for Acme', '\x7b2276656e646f72223a2241636d65222c22616d6f756e74223a313235307d', '\x7b2262696c6c223a317d', 4952174176.582351);
INSERT INTO public.lasthop_effect_contents VALUES ('663cb2ee6583f82bd23f463a', 'refund(order=A-1)', '\x7b226f72646572223a22412d31227d', NULL, 4952174176.628181);
INSERT INTO public.lasthop_effect_contents VALUES ('663cb2ee75462aef051eaf8e', 'refund(order=A-2)', '\x7b226f72646572223a22412d32227d', NULL, 4952174176.82052);
INSERT INTO public.lasthop_effects VALUES ('663cb2ee59972787ebfdda29', 'ebc73502240f758d75041d6752ffc13c', '663cb2edeae3721707ee8392', 1048577, 'done', 1798574176.582349, NULL, '{"id":"663cb2ee59972787ebfdda29","task_key":"ebc73502240f758d75041d6752ffc13c","run_id":"663cb2edeae3721707ee8392","root_id":"663cb2edeae3721707ee8392","tool":"create_bill","key":"6d5d36dbe5ea4be7807af3f1e5d35f0e","arguments_digest":"6d5d36dbe5ea4be7807af3f1e5d35f0e","status":"done","started_at":1798574176.582349,"driven_at":1798574176.582349,"marks":["8cb704788dae7dfdf4e14bbdd797ce6b","1fc225e89f4cf039d50c072984f0d883","6d5d36dbe5ea4be7807af3f1e5d35f0e"],"process":"example 15140 521745","has_ended":true,"delivered":true,"origin":"tests.support.billing:Billing.__init__.<locals>.create_bill"}', NULL);
INSERT INTO public.lasthop_effects VALUES ('663cb2ee6583f82bd23f463a', '540dca6a7842dbd4b692d2451d7f096e', '663cb2ee652549066412f1db', 1048577, 'in_doubt', 1798574176.6281793, NULL, '{"id":"663cb2ee6583f82bd23f463a","task_key":"540dca6a7842dbd4b692d2451d7f096e","run_id":"663cb2ee652549066412f1db","root_id":"663cb2ee65154a9f3b1cb6bb","tool":"refund","key":"ca572bf03f5d025e9f9c538bb55092bd","arguments_digest":"ca572bf03f5d025e9f9c538bb55092bd","status":"in_doubt","started_at":1798574176.6281793,"driven_at":1798574176.6281793,"process":"example 15140 521745","has_ended":true,"origin":"__main__:_fill.<locals>.refund","result_schema":"{\"type\":\"string\"}"}', NULL);
INSERT INTO public.lasthop_effects VALUES ('663cb2ee75462aef051eaf8e', '126b798e5a31e57806b0785567455a73', '663cb2ee74c59815ff0fe071', 4194305, 'done', 1798574176.6909688, NULL, '{"id":"663cb2ee75462aef051eaf8e","task_key":"126b798e5a31e57806b0785567455a73","run_id":"663cb2ee74c59815ff0fe071","root_id":"663cb2ee74c59815ff0fe071","tool":"refund","key":"fa3be6d6fe65f973d017389b313a1962","arguments_digest":"fa3be6d6fe65f973d017389b313a1962","status":"done","started_at":1798574176.6909688,"driven_at":1798574176.6909688,"process":"example 15140 521745","has_ended":true,"decision":"happened","decided_by":"operator","decided_at":1798574176.8205204,"past_decisions":[{"decision":"not_happened","by":"operator","at":1798574176.7366176},{"decision":"taken_back","by":"operator","at":1798574176.7828948},{"decision":"happened","by":"operator","at":1798574176.8205204}],"origin":"__main__:_fill.<locals>.refund","result_schema":"{\"type\":\"string\"}"}', NULL);
INSERT INTO public.lasthop_error_bodies VALUES ('663cb2ee9db82d1b30a5f217', 'keyerror
''vendor''
keyerror: ''vendor''
', '{"id":"663cb2ee9db82d1b30a5f217","at":1798574176.8528268,"fingerprint":"6f4fa059d0151f49","level":"error","source":"capture","error_type":"KeyError","message":"''vendor''","location":"release_fixture.py:117","traceback":"KeyError: ''vendor''\n","logger":null,"request_id":null,"method":null,"path":null,"status":null,"run_id":null,"correlation_id":null,"agent":null,"session":null,"task":null,"tags":{},"host":"example","expires_at":4952174176.852827}');
INSERT INTO public.lasthop_error_version VALUES ('0001');
INSERT INTO public.lasthop_error_writers VALUES ('663cb2ee9dad5f0e7f5c890c', 1, 1799178977.0238266);
INSERT INTO public.lasthop_errors VALUES ('663cb2ee9db82d1b30a5f217', 1798574176.8528268, '6f4fa059d0151f49', 'error', NULL, NULL, NULL, NULL, NULL, 4952174176.852827);
INSERT INTO public.lasthop_events VALUES (1, 'evt_656721bb5e12be1884707b5e2cc3e96c', 'decision.made', 'support', 1798574176.757098, '{"id":"evt_656721bb5e12be1884707b5e2cc3e96c","type":"decision.made","at":1798574176.7366176,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663cb2ee74c59815ff0fe071","effect_id":"663cb2ee75462aef051eaf8e","version":2,"tool":"refund","decision":"not_happened","decided_by":"operator","undecided":0,"state":"finished","retry_safety":"safe","can_retry":false},"path":"/runs/663cb2ee74c59815ff0fe071"}');
INSERT INTO public.lasthop_events VALUES (2, 'evt_55f0e2978966bcad0f89f3bbc8c06f28', 'decision.taken_back', 'support', 1798574176.807715, '{"id":"evt_55f0e2978966bcad0f89f3bbc8c06f28","type":"decision.taken_back","at":1798574176.7828948,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663cb2ee74c59815ff0fe071","effect_id":"663cb2ee75462aef051eaf8e","version":3,"tool":"refund","decision":"taken_back","decided_by":"operator","undecided":1,"state":"finished","retry_safety":"needs_decision","can_retry":false},"path":"/runs/663cb2ee74c59815ff0fe071"}');
INSERT INTO public.lasthop_events VALUES (3, 'evt_70afd50207309ba206fd831d83977ccb', 'decision.made', 'support', 1798574176.840491, '{"id":"evt_70afd50207309ba206fd831d83977ccb","type":"decision.made","at":1798574176.8205204,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663cb2ee74c59815ff0fe071","effect_id":"663cb2ee75462aef051eaf8e","version":4,"tool":"refund","decision":"happened","decided_by":"operator","undecided":0,"state":"finished","retry_safety":"resumes","can_retry":false},"path":"/runs/663cb2ee74c59815ff0fe071"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 0, '663cb2edeae3721707ee8392891707f6', '{"kind":"request_sent","seq":0,"at":1798574176.5664344,"turn":0,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","pins_missing":1,"messages":1}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 1, '663cb2edeae3721707ee8392891707f6', '{"kind":"response_began","seq":1,"at":1798574176.5712235,"request":0,"status":200}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 2, '663cb2edeae3721707ee8392891707f6', '{"kind":"request_ended","seq":2,"at":1798574176.5722084,"request":0,"outcome":"ok","served_model":"gpt-4.1-mini","usage":{"input_tokens":120,"output_tokens":20,"cost_usd":0.00008},"calls":[{"tool":"create_bill","declared":true,"digest":"3d156c4fbbd0c2fb"}],"price_as":"gpt-4.1-mini","price_at":"http://127.0.0.1/v1"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 3, '663cb2edeae3721707ee8392891707f6', '{"kind":"tool_started","seq":3,"at":1798574176.585969,"tool":"create_bill","effect_id":"663cb2ee59972787ebfdda29","digest":"3d156c4fbbd0c2fb","origin":[0,0]}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 4, '663cb2edeae3721707ee8392891707f6', '{"kind":"tool_ended","seq":4,"at":1798574176.5872855,"started":3,"outcome":"ok","digest":"225ca4eaa43656b9"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 5, '663cb2edeae3721707ee8392891707f6', '{"kind":"request_sent","seq":5,"at":1798574176.591847,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","results":[{"digest":"05a02c035eab5e3f","outcome":"ok","proposed_by":0}],"pins_missing":1,"messages":3}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 6, '663cb2edeae3721707ee8392891707f6', '{"kind":"response_began","seq":6,"at":1798574176.5933483,"request":5,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 7, '663cb2edeae3721707ee8392891707f6', '{"kind":"request_ended","seq":7,"at":1798574176.5938416,"request":5,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663cb2edeae3721707ee8392:7"}}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 8, '663cb2edeae3721707ee8392891707f6', '{"kind":"request_sent","seq":8,"at":1798574176.5993185,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1,"messages":3}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 9, '663cb2edeae3721707ee8392891707f6', '{"kind":"response_began","seq":9,"at":1798574176.6003287,"request":8,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 10, '663cb2edeae3721707ee8392891707f6', '{"kind":"request_ended","seq":10,"at":1798574176.602202,"request":8,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663cb2edeae3721707ee8392:10"}}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 11, '663cb2edeae3721707ee8392891707f6', '{"kind":"request_sent","seq":11,"at":1798574176.6097963,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1,"messages":3}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 12, '663cb2edeae3721707ee8392891707f6', '{"kind":"response_began","seq":12,"at":1798574176.610847,"request":11,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 13, '663cb2edeae3721707ee8392891707f6', '{"kind":"request_ended","seq":13,"at":1798574176.6112635,"request":11,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663cb2edeae3721707ee8392:13"}}');
INSERT INTO public.lasthop_facts VALUES ('663cb2edeae3721707ee8392', 14, '663cb2edeae3721707ee8392891707f6', '{"kind":"run_ended","seq":14,"at":1798574176.6168783,"failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663cb2edeae3721707ee8392:13"}}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee65154a9f3b1cb6bb', 0, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"block_named","seq":0,"at":1798574176.6304536,"block":"A"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee65154a9f3b1cb6bb', 1, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"revision_proposed","seq":1,"at":1798574176.6305177,"block":"A","revision":"663cb2ee676f7aa4198caf82","digest":"6bd8f943746b314fa0e1cb43d288b1df"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee65154a9f3b1cb6bb', 2, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"revision_step","seq":2,"at":1798574176.630574,"block":"A","revision":"663cb2ee676f7aa4198caf82","step":"validated"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee65154a9f3b1cb6bb', 3, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"revision_step","seq":3,"at":1798574176.630585,"block":"A","revision":"663cb2ee676f7aa4198caf82","step":"committed"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee65154a9f3b1cb6bb', 4, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"revision_step","seq":4,"at":1798574176.63059,"block":"A","revision":"663cb2ee676f7aa4198caf82","step":"emitted","sequence":1,"proof":"ce460e1bc225e6aacda32fbefca44f82"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee652549066412f1db', 0, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"tool_started","seq":0,"at":1798574176.628771,"tool":"refund","effect_id":"663cb2ee6583f82bd23f463a","digest":"db5326c88c8f52a2"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee652549066412f1db', 1, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"tool_ended","seq":1,"at":1798574176.630334,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"663cb2ee652549066412f1db:1"},"code":"timeout","digest":"aff0a2c4fa8f461e"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee652549066412f1db', 2, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"run_ended","seq":2,"at":1798574176.6304262}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee65154a9f3b1cb6bb', 5, '663cb2ee65154a9f3b1cb6bb0521a322', '{"kind":"run_ended","seq":5,"at":1798574176.652385}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee74c59815ff0fe071', 0, '663cb2ee74c59815ff0fe071db0db0c6', '{"kind":"tool_started","seq":0,"at":1798574176.6915338,"tool":"refund","effect_id":"663cb2ee75462aef051eaf8e","digest":"20a9b5a6131c50a9"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee74c59815ff0fe071', 1, '663cb2ee74c59815ff0fe071db0db0c6', '{"kind":"tool_ended","seq":1,"at":1798574176.6932127,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"663cb2ee74c59815ff0fe071:1"},"code":"timeout","digest":"6ddb45d1cf37b737"}');
INSERT INTO public.lasthop_facts VALUES ('663cb2ee74c59815ff0fe071', 2, '663cb2ee74c59815ff0fe071db0db0c6', '{"kind":"run_ended","seq":2,"at":1798574176.6933084}');
INSERT INTO public.lasthop_facts VALUES ('abababababababababababababababab', 0, 'abababababababababababababababab', '[{"kind":"imported","seq":0,"at":1790000001.0,"missing_parents":1},{"kind":"request_sent","seq":1,"at":1790000001.0,"turn":1,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":2,"at":1790000001.1,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1790000001.1,"request":1,"outcome":"ok","usage":{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},"calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1790000002.0,"tool":"create_bill","effect_id":"abababababababababababababababab:4","digest":"aa088f44c2ee1856","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1790000002.1,"started":4,"outcome":"ok","digest":"425bbe61162e16ab","effect":"done"},{"kind":"request_sent","seq":6,"at":1790000003.0,"turn":6,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":7,"at":1790000003.1,"request":6,"status":429},{"kind":"request_ended","seq":8,"at":1790000003.1,"request":6,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","error_type":"RateLimitError","source":"abababababababababababababababab:-5"}},{"kind":"blind_spot","seq":9,"at":1790000003.1}]');
INSERT INTO public.lasthop_facts VALUES ('8d88ace5829ae1f831653d34f5bf62b3', 0, '8d88ace5829ae1f831653d34f5bf62b3', '[{"kind":"imported","seq":0,"at":1798574176.922026},{"kind":"request_sent","seq":1,"at":1798574176.922026,"turn":1,"api":"transcript","host":""},{"kind":"response_began","seq":2,"at":1798574176.922026,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1798574176.922026,"request":1,"outcome":"ok","calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1798574176.922026,"tool":"create_bill","effect_id":"8d88ace5829ae1f831653d34f5bf62b3:4","digest":"371a7aee099df63d","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1798574176.922026,"started":4,"outcome":"ok","digest":"475ba5cf3360d7b5","effect":"done"},{"kind":"request_sent","seq":6,"at":1798574176.922026,"turn":6,"api":"transcript","host":"","results":[{"digest":"475ba5cf3360d7b5","outcome":"ok","proposed_by":1}]},{"kind":"response_began","seq":7,"at":1798574176.922026,"request":6,"status":null},{"kind":"request_ended","seq":8,"at":1798574176.922026,"request":6,"outcome":"ok"},{"kind":"blind_spot","seq":9,"at":1798574176.922026}]');
INSERT INTO public.lasthop_judgements VALUES ('663cb2ee65154a9f3b1cb6bb', 'thumbs', 'judged', false, NULL, 1798574176.6828964, NULL);
INSERT INTO public.lasthop_knowledge VALUES ('ebc73502240f758d75041d6752ffc13c', '663cb2ee58142473f1bcb7bc', '{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663cb2edeae3721707ee8392","id":"663cb2ee58142473f1bcb7bc","at":1798574176.5676398,"learned":[],"marks":["8cb704788dae7dfdf4e14bbdd797ce6b","1fc225e89f4cf039d50c072984f0d883","6d5d36dbe5ea4be7807af3f1e5d35f0e"],"predates":[]}');
INSERT INTO public.lasthop_knowledge VALUES ('ebc73502240f758d75041d6752ffc13c', '663cb2ee5e081eac1dc13f33', '{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663cb2edeae3721707ee8392","id":"663cb2ee5e081eac1dc13f33","at":1798574176.592016,"learned":["663cb2ee59972787ebfdda29"],"marks":[],"predates":[]}');
INSERT INTO public.lasthop_messages VALUES ('663cb2edeae3721707ee8392', 7, 'Rate limit reached.', 'Rate limit reached.', 4952174176.593851);
INSERT INTO public.lasthop_messages VALUES ('663cb2edeae3721707ee8392', 10, 'Rate limit reached.', 'Rate limit reached.', 4952174176.60221);
INSERT INTO public.lasthop_messages VALUES ('663cb2edeae3721707ee8392', 13, 'Rate limit reached.', 'Rate limit reached.', 4952174176.611271);
INSERT INTO public.lasthop_messages VALUES ('abababababababababababababababab', -5, 'Error code: 429 - Rate limit reached.', '', 4952174176.881762);
INSERT INTO public.lasthop_meters VALUES ('ebc73502240f758d75041d6752ffc13c', 'model_calls', 2, NULL);
INSERT INTO public.lasthop_pins VALUES ('session:chat', '2db1e1cdf4d2233fa4694080ba36dada', 'Never bill twice.', 1798574176.1299896);
INSERT INTO public.lasthop_receipts VALUES ('540dca6a7842dbd4b692d2451d7f096e', '663cb2ee676f7aa4198caf82', 'rendered', 1798574176.650606);
INSERT INTO public.lasthop_runs VALUES ('663cb2ee65154a9f3b1cb6bb', '{"id":"663cb2ee65154a9f3b1cb6bb","correlation_id":"663cb2ee65154a9f3b1cb6bb0521a322","root_id":"663cb2ee65154a9f3b1cb6bb","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"support","started_at":1798574176.6209252,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","tape_days":36500.0,"host":"example","pid":15140,"versions":{"lasthop":"0.2.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}', '540dca6a7842dbd4b692d2451d7f096e', 'support', 'other', 'refund', NULL, 1, 1, 1798574176.6209252, 1798574176.6209252, 1798574176.6543555, 30, NULL, 'finished', NULL, NULL, 1798574176.652385, NULL, NULL, '{}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.lasthop_runs VALUES ('663cb2edeae3721707ee8392', '{"id":"663cb2edeae3721707ee8392","correlation_id":"663cb2edeae3721707ee8392891707f6","root_id":"663cb2edeae3721707ee8392","task_key":"ebc73502240f758d75041d6752ffc13c","agent":"billing","started_at":1798574176.1204379,"mode":"guard","lost_after":30.0,"session":"chat","task":"message-1","tags":{"workspace":"acme"},"tape_days":36500.0,"host":"example","pid":15140,"versions":{"lasthop":"0.2.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"limits":[{"owner":"663cb2edeae3721707ee8392","budget":{"model_calls":9}}]}', 'ebc73502240f758d75041d6752ffc13c', 'billing', 'chat', 'message-1', NULL, 1, 1, 1798574176.1204379, 1798574176.1204379, 1798574176.6350908, 30, NULL, 'stopped', 'provider_dispatch', 'rate_limited', 1798574176.6168783, NULL, NULL, '{"gpt-4.1-mini":{"requests":1,"input_tokens":120,"output_tokens":20,"cost_usd":0.00008}}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.lasthop_runs VALUES ('663cb2ee652549066412f1db', '{"id":"663cb2ee652549066412f1db","correlation_id":"663cb2ee65154a9f3b1cb6bb0521a322","root_id":"663cb2ee65154a9f3b1cb6bb","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"helper","started_at":1798574176.621151,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","parent_id":"663cb2ee65154a9f3b1cb6bb","tape_days":36500.0,"host":"example","pid":15140,"versions":{"lasthop":"0.2.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"depth":1}', '540dca6a7842dbd4b692d2451d7f096e', 'helper', 'other', 'refund', '663cb2ee65154a9f3b1cb6bb', 2, 1, 1798574176.621151, 1798574176.621151, 1798574176.6350908, 30, NULL, 'finished', NULL, NULL, 1798574176.6304262, NULL, NULL, '{}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.lasthop_runs VALUES ('663cb2ee74c59815ff0fe071', '{"id":"663cb2ee74c59815ff0fe071","correlation_id":"663cb2ee74c59815ff0fe071db0db0c6","root_id":"663cb2ee74c59815ff0fe071","task_key":"126b798e5a31e57806b0785567455a73","agent":"support","started_at":1798574176.685199,"mode":"guard","lost_after":30.0,"session":"decided","task":"refund","tape_days":36500.0,"host":"example","pid":15140,"versions":{"lasthop":"0.2.0","python":"3.11.7","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}', '126b798e5a31e57806b0785567455a73', 'support', 'decided', 'refund', NULL, 1, 1, 1798574176.685199, 1798574176.685199, 1798574176.7009275, 30, NULL, 'finished', NULL, NULL, 1798574176.6933084, NULL, NULL, '{}', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.lasthop_runs VALUES ('abababababababababababababababab', '{"id":"abababababababababababababababab","correlation_id":"abababababababababababababababab","root_id":"abababababababababababababababab","task_key":"abababababababababababababababab","agent":"shop","started_at":1790000001.0,"mode":"observe","lost_after":0,"session":"chat-1","source":"otlp","place":"given.json:1","trace_id":"abababababababababababababababab"}', 'abababababababababababababababab', 'shop', 'chat-1', NULL, NULL, 1, 1, 1790000001, 1790000001, 1798574176.912807, 0, NULL, 'unknown', NULL, NULL, NULL, NULL, NULL, '{"unknown":{"requests":1,"input_tokens":100,"output_tokens":10,"cost_usd":0.000021}}', NULL, 'otlp', NULL, NULL, NULL);
INSERT INTO public.lasthop_runs VALUES ('8d88ace5829ae1f831653d34f5bf62b3', '{"id":"8d88ace5829ae1f831653d34f5bf62b3","correlation_id":"8d88ace5829ae1f831653d34f5bf62b3","root_id":"8d88ace5829ae1f831653d34f5bf62b3","task_key":"8d88ace5829ae1f831653d34f5bf62b3","agent":"transcript","started_at":1798574176.922026,"mode":"observe","lost_after":0,"source":"transcript","place":"given.json:1"}', '8d88ace5829ae1f831653d34f5bf62b3', 'transcript', NULL, NULL, NULL, 1, 1, 1798574176.922026, 1798574176.922026, 1798574176.934556, 0, NULL, 'unknown', NULL, NULL, NULL, NULL, NULL, '{"unknown":{"requests":2,"uncounted":2,"unpriced":2,"cost_usd":0.0}}', NULL, 'transcript', NULL, NULL, NULL);
INSERT INTO public.lasthop_settings VALUES ('secret', 'f9c0ddd782cbccd99e5f1455f5cbdd90270d0d95221508e740e874acd08b555a');
INSERT INTO public.lasthop_settings VALUES ('folding', 'its row is the lock');
INSERT INTO public.lasthop_settings VALUES ('events_since', '0');
INSERT INTO public.lasthop_settings VALUES ('pruned_at', '1798574176.5050333');
INSERT INTO public.lasthop_tags VALUES ('663cb2edeae3721707ee8392', 'workspace', 'acme', 1798574176.1204379);
INSERT INTO public.lasthop_tape VALUES ('663cb2edeae3721707ee8392', 2, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":0,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"c8a85ea946fa900b77325d5cbb78eb5b","generated_at":1798574176.572753,"status":200,"headers":{"content-type":"application/json"},"is_healthy":true,"outline":"fb9f9e4239690679873a106df105e5aa","conversation":"630c65613d4f0f43:663cb2ee5588599a64865261","run_id":"663cb2edeae3721707ee8392","seq":2,"at":1798574176.5722084,"key":"78a47a66ecdb40f9b978c0e5a920015c","body":"667d0d14fa549922c8759a0ebcb3bfd4"}', 4952174176.574064);
INSERT INTO public.lasthop_tape VALUES ('663cb2edeae3721707ee8392', 4, true, '{"kind":"call","tool":"create_bill","arguments":"83c0bd8d45a1834703af076515691a26","is_write":true,"effect_status":"done","proposed":true,"origin":"tests.support.billing:Billing.__init__.<locals>.create_bill","run_id":"663cb2edeae3721707ee8392","seq":4,"at":1798574176.5872855,"key":"126bc5e43a137799285e4cef135a6c86","body":"92617c7bd89bd5d18473989546fed97b"}', 4952174176.606039);
INSERT INTO public.lasthop_tape VALUES ('663cb2edeae3721707ee8392', 7, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798574176.5940063,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663cb2ee5588599a64865261","run_id":"663cb2edeae3721707ee8392","seq":7,"at":1798574176.5938416,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4952174176.606265);
INSERT INTO public.lasthop_tape VALUES ('663cb2edeae3721707ee8392', 10, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798574176.6024382,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663cb2ee5588599a64865261","run_id":"663cb2edeae3721707ee8392","seq":10,"at":1798574176.602202,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4952174176.606937);
INSERT INTO public.lasthop_tape VALUES ('663cb2edeae3721707ee8392', 13, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798574176.611419,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663cb2ee5588599a64865261","run_id":"663cb2edeae3721707ee8392","seq":13,"at":1798574176.6112635,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4952174176.631407);
INSERT INTO public.lasthop_tape VALUES ('663cb2ee652549066412f1db', 1, true, '{"kind":"call","tool":"refund","arguments":"1151cd4579093351fe36551f3a2cb4fc","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","origin":"__main__:_fill.<locals>.refund","run_id":"663cb2ee652549066412f1db","seq":1,"at":1798574176.630334,"key":"844f9a0275bd9bf1d7b5d60b3870249d","body":"79411a6558257c19cf8120798eb9c3bf"}', 4952174176.631552);
INSERT INTO public.lasthop_tape VALUES ('663cb2ee74c59815ff0fe071', 1, true, '{"kind":"call","tool":"refund","arguments":"136f21664053df2c9668da6c318c0512","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","origin":"__main__:_fill.<locals>.refund","run_id":"663cb2ee74c59815ff0fe071","seq":1,"at":1798574176.6932127,"key":"eeb0e6e2e7c9c0ffc522f59aed8c993a","body":"79411a6558257c19cf8120798eb9c3bf"}', 4952174176.699298);
INSERT INTO public.lasthop_tokens VALUES ('1c265883e1f07106ae2c892dd8fd4993', 'dashboard', 'reader', 'operator', '2026-01-01T00:00:00Z');
INSERT INTO public.lasthop_traces VALUES ('abababababababababababababababab', 'test', NULL, '{"id":"abababababababababababababababab","source":"otlp","spans":[["0000000000000002","0000000000000001",1790000001.0,1790000001.1,"model",false,null,"shop","chat-1",null,null,["gpt-4o-mini",null,"",{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},null,0,[["create_bill","44afa28a99d267c9","aa088f44c2ee1856",true]],false,null,null,"e8db89652edf78e4",null,false,null,null],null,[],[],false],["0000000000000003","0000000000000001",1790000002.0,1790000002.1,"tool",false,null,"shop",null,null,null,null,["create_bill","44afa28a99d267c9",null,true],[["ok",null,null,"425bbe61162e16ab",null,false,null]],[],false],["0000000000000004","0000000000000001",1790000003.0,1790000003.1,"model",false,null,"shop",null,429,["RateLimitError","2365890249e62283",null,{"stage":"provider_dispatch","cause":"rate_limited","retry":"later"}],["gpt-4o-mini",null,"",null,null,0,null,false,null,null,"e8db89652edf78e4",null,false,null,null],null,[],[],false]],"seen_at":1798574176.8721528,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO public.lasthop_traces VALUES ('8d88ace5829ae1f831653d34f5bf62b3', 'test', NULL, '{"id":"8d88ace5829ae1f831653d34f5bf62b3","source":"transcript","spans":[["0000000000000001",null,1,null,"agent",false,null,"transcript",null,null,null,null,null,[],[],false],["0000000000000002","0000000000000001",2,2,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[["create_bill","6b052c03a6f3d44d","371a7aee099df63d",true]],false,null,null,"",null,false,null,null],null,[],[],false],["0000000000000003","0000000000000001",3,3,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[],false,null,null,"",null,false,null,null],null,[["ok","6b052c03a6f3d44d",null,"475ba5cf3360d7b5",null,false,null]],[],false]],"seen_at":1798574176.922026,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO public.lasthop_version VALUES ('0009');
INSERT INTO public.lasthop_wakes VALUES ('663cb2ee9e72515bd15f47f3', 'fleet', 'eu-west', 'state', 'node-7 is down', NULL, 1798574176.856338, NULL, 1798574176.856338, true, '{"node": 7}', 4952174176.8563385);
ALTER TABLE ONLY public.lasthop_agent_tasks
    ADD CONSTRAINT lasthop_agent_tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_agents
    ADD CONSTRAINT lasthop_agents_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.lasthop_blobs
    ADD CONSTRAINT lasthop_blobs_pkey PRIMARY KEY (conversation, digest);
ALTER TABLE ONLY public.lasthop_cancellations
    ADD CONSTRAINT lasthop_cancellations_pkey PRIMARY KEY (session);
ALTER TABLE ONLY public.lasthop_cost_sheets
    ADD CONSTRAINT lasthop_cost_sheets_pkey PRIMARY KEY (day, agent);
ALTER TABLE ONLY public.lasthop_counters
    ADD CONSTRAINT lasthop_counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.lasthop_deliveries
    ADD CONSTRAINT lasthop_deliveries_pkey PRIMARY KEY (destination, id);
ALTER TABLE ONLY public.lasthop_destinations
    ADD CONSTRAINT lasthop_destinations_pkey PRIMARY KEY (id);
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
ALTER TABLE ONLY public.lasthop_events
    ADD CONSTRAINT lasthop_events_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.lasthop_evidence
    ADD CONSTRAINT lasthop_evidence_pkey PRIMARY KEY (investigation_id, "position");
ALTER TABLE ONLY public.lasthop_facts
    ADD CONSTRAINT lasthop_facts_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY public.lasthop_findings
    ADD CONSTRAINT lasthop_findings_pkey PRIMARY KEY (run_id, code);
ALTER TABLE ONLY public.lasthop_folded_tasks
    ADD CONSTRAINT lasthop_folded_tasks_pkey PRIMARY KEY (task_key);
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
ALTER TABLE ONLY public.lasthop_run_counts
    ADD CONSTRAINT lasthop_run_counts_pkey PRIMARY KEY (step_s, bucket, agent, state, blocker, cause);
ALTER TABLE ONLY public.lasthop_runs
    ADD CONSTRAINT lasthop_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_settings
    ADD CONSTRAINT lasthop_settings_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.lasthop_sign_ins
    ADD CONSTRAINT lasthop_sign_ins_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.lasthop_sweeps
    ADD CONSTRAINT lasthop_sweeps_pkey PRIMARY KEY (process);
ALTER TABLE ONLY public.lasthop_tags
    ADD CONSTRAINT lasthop_tags_pkey PRIMARY KEY (run_id, name);
ALTER TABLE ONLY public.lasthop_tape
    ADD CONSTRAINT lasthop_tape_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY public.lasthop_tape_reads
    ADD CONSTRAINT lasthop_tape_reads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_tokens
    ADD CONSTRAINT lasthop_tokens_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.lasthop_traces
    ADD CONSTRAINT lasthop_traces_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_version
    ADD CONSTRAINT lasthop_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.lasthop_wake_counts
    ADD CONSTRAINT lasthop_wake_counts_pkey PRIMARY KEY (agent, session);
ALTER TABLE ONLY public.lasthop_wakes
    ADD CONSTRAINT lasthop_wakes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.lasthop_workers
    ADD CONSTRAINT lasthop_workers_pkey PRIMARY KEY (id);
CREATE INDEX lasthop_agent_tasks_by_session ON public.lasthop_agent_tasks USING btree (session, started_at);
CREATE INDEX lasthop_agent_tasks_by_state ON public.lasthop_agent_tasks USING btree (state, ended_at);
CREATE INDEX lasthop_agent_tasks_open ON public.lasthop_agent_tasks USING btree (session, state) WHERE (state = ANY (ARRAY['queued'::text, 'running'::text]));
CREATE INDEX lasthop_blobs_by_expiry ON public.lasthop_blobs USING btree (expires_at);
CREATE INDEX lasthop_deliveries_by_due ON public.lasthop_deliveries USING btree (destination, due_at);
CREATE INDEX lasthop_effect_contents_by_expiry ON public.lasthop_effect_contents USING btree (expires_at);
CREATE INDEX lasthop_effects_by_held_session ON public.lasthop_effects USING btree (holds_session) WHERE (holds_session IS NOT NULL);
CREATE INDEX lasthop_effects_by_task ON public.lasthop_effects USING btree (task_key, revision);
CREATE INDEX lasthop_effects_undecided ON public.lasthop_effects USING btree (status, started_at) WHERE (status = ANY (ARRAY['in_flight'::text, 'in_doubt'::text, 'refused'::text]));
CREATE INDEX lasthop_effects_unswept ON public.lasthop_effects USING btree (status, started_at) WHERE ((is_swept IS NULL) AND (status = ANY (ARRAY['in_flight'::text, 'in_doubt'::text, 'refused'::text])));
CREATE INDEX lasthop_error_tags_by_value ON public.lasthop_error_tags USING btree (name, value);
CREATE INDEX lasthop_error_tallies_by_expiry ON public.lasthop_error_tallies USING btree (expires_at);
CREATE INDEX lasthop_errors_by_expiry ON public.lasthop_errors USING btree (expires_at);
CREATE INDEX lasthop_errors_by_fingerprint ON public.lasthop_errors USING btree (fingerprint, at, id, level, expires_at);
CREATE INDEX lasthop_errors_by_request ON public.lasthop_errors USING btree (request_id, at);
CREATE INDEX lasthop_errors_by_run ON public.lasthop_errors USING btree (run_id, at);
CREATE INDEX lasthop_errors_by_session ON public.lasthop_errors USING btree (session, at);
CREATE INDEX lasthop_errors_by_task ON public.lasthop_errors USING btree (task, at);
CREATE INDEX lasthop_errors_by_time ON public.lasthop_errors USING btree (at, id);
CREATE UNIQUE INDEX lasthop_events_by_id ON public.lasthop_events USING btree (id);
CREATE INDEX lasthop_events_by_time ON public.lasthop_events USING btree (added_at);
CREATE INDEX lasthop_events_by_type ON public.lasthop_events USING btree (type, "position");
CREATE INDEX lasthop_evidence_by_session ON public.lasthop_evidence USING btree (session);
CREATE INDEX lasthop_evidence_by_subject ON public.lasthop_evidence USING btree (run_id, task, error_id, fingerprint, investigation_id);
CREATE INDEX lasthop_findings_by_code ON public.lasthop_findings USING btree (code, started_at, run_id);
CREATE INDEX lasthop_findings_by_start ON public.lasthop_findings USING btree (started_at);
CREATE INDEX lasthop_folded_tasks_running ON public.lasthop_folded_tasks USING btree (alive_until) WHERE (alive_until IS NOT NULL);
CREATE INDEX lasthop_judgements_unfolded ON public.lasthop_judgements USING btree (at) WHERE (is_folded IS NULL);
CREATE INDEX lasthop_messages_by_expiry ON public.lasthop_messages USING btree (expires_at);
CREATE INDEX lasthop_runs_by_agent ON public.lasthop_runs USING btree (agent, started_at);
CREATE INDEX lasthop_runs_by_blocker ON public.lasthop_runs USING btree (blocker, started_at) WHERE (blocker IS NOT NULL);
CREATE INDEX lasthop_runs_by_cause ON public.lasthop_runs USING btree (cause, started_at) WHERE (cause IS NOT NULL);
CREATE INDEX lasthop_runs_by_number ON public.lasthop_runs USING btree (number, agent, started_at);
CREATE INDEX lasthop_runs_by_session ON public.lasthop_runs USING btree (session, number);
CREATE INDEX lasthop_runs_by_start ON public.lasthop_runs USING btree (started_at, id);
CREATE INDEX lasthop_runs_by_state ON public.lasthop_runs USING btree (state, started_at);
CREATE INDEX lasthop_runs_by_task ON public.lasthop_runs USING btree (task_key);
CREATE INDEX lasthop_runs_by_task_name ON public.lasthop_runs USING btree (task, started_at) WHERE (task IS NOT NULL);
CREATE INDEX lasthop_runs_unfinished ON public.lasthop_runs USING btree (session, number) WHERE ((state <> 'finished'::text) AND (parent_id IS NULL));
CREATE INDEX lasthop_runs_unfolded ON public.lasthop_runs USING btree (state) WHERE (is_folded IS NULL);
CREATE INDEX lasthop_runs_unswept ON public.lasthop_runs USING btree (state, started_at) WHERE (is_swept IS NULL);
CREATE INDEX lasthop_tags_by_start ON public.lasthop_tags USING btree (name, value, started_at, run_id);
CREATE INDEX lasthop_tape_by_expiry ON public.lasthop_tape USING btree (expires_at);
CREATE INDEX lasthop_tape_reads_by_run ON public.lasthop_tape_reads USING btree (run_id);
CREATE UNIQUE INDEX lasthop_tokens_by_name ON public.lasthop_tokens USING btree (name);
CREATE INDEX lasthop_traces_by_import ON public.lasthop_traces USING btree (import_id, id) WHERE (import_id IS NOT NULL);
CREATE INDEX lasthop_traces_idle ON public.lasthop_traces USING btree (idle_since) WHERE (idle_since IS NOT NULL);
CREATE INDEX lasthop_wake_counts_by_time ON public.lasthop_wake_counts USING btree (agent, latest_at);
CREATE UNIQUE INDEX lasthop_wakes_by_key ON public.lasthop_wakes USING btree (session, agent, key);
CREATE INDEX lasthop_wakes_by_task ON public.lasthop_wakes USING btree (task, at);
CREATE INDEX lasthop_wakes_pending ON public.lasthop_wakes USING btree (session, at) WHERE (task IS NULL);
CREATE INDEX lasthop_wakes_processed ON public.lasthop_wakes USING btree (at) WHERE (task IS NOT NULL);