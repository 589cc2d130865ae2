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
    is_swept boolean,
    heard_at_number bigint,
    lost_at_number bigint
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
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '1ff9ab345f96706998d8c080a3033e73', false, 4952284710.900869, '\x7b22636f6e74656e74223a2242696c6c2041636d652e222c22726f6c65223a2275736572227d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '667d0d14fa549922c8759a0ebcb3bfd4', false, 4952284710.900869, '\x7b226964223a202273637269707465645f38222c202263726561746564223a20313739303030303030302c20226d6f64656c223a20226770742d342e312d6d696e69222c20226f626a656374223a2022636861742e636f6d706c6574696f6e222c202263686f69636573223a205b7b22696e646578223a20302c20226d657373616765223a207b22726f6c65223a2022617373697374616e74222c2022636f6e74656e74223a206e756c6c2c2022746f6f6c5f63616c6c73223a205b7b226964223a202263616c6c5f385f30222c202274797065223a202266756e6374696f6e222c202266756e6374696f6e223a207b226e616d65223a20226372656174655f62696c6c222c2022617267756d656e7473223a20227b5c2276656e646f725c223a205c2241636d655c222c205c22616d6f756e745c223a20313235307d227d7d5d7d2c202266696e6973685f726561736f6e223a2022746f6f6c5f63616c6c73227d5d2c20227573616765223a207b2270726f6d70745f746f6b656e73223a203132302c2022636f6d706c6574696f6e5f746f6b656e73223a2032302c2022746f74616c5f746f6b656e73223a203134307d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'a78e70ab1ce92b9759bfc608ac695d79', false, 4952284710.900869, '\x7b22617069223a226f70656e61692d63686174222c2273747265616d223a66616c73652c22746f6f6c73223a5b226372656174655f62696c6c225d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'c8a85ea946fa900b77325d5cbb78eb5b', false, 4952284710.900869, '\x203166663961623334356639363730363939386438633038306133303333653733');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '4ce0ff6b31a637df96e83e9e2beaadc1', false, 4952284710.93946, '\x6138386566666366643565636665313061653261353434316533626537353539206664306234336362316534653161636365366466643032306238646435373835');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '745033f9f453209dff40743cf54f41bd', false, 4952284710.93946, '\x7b22636f6e74656e74223a22222c22726f6c65223a22617373697374616e74222c22746f6f6c5f63616c6c73223a5b7b2266756e6374696f6e223a7b22617267756d656e7473223a227b5c2276656e646f725c223a205c2241636d655c222c205c22616d6f756e745c223a20313235307d222c226e616d65223a226372656174655f62696c6c227d2c2274797065223a2266756e6374696f6e227d5d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '83c0bd8d45a1834703af076515691a26', false, 4952284710.939279, '\x7b22616d6f756e74223a313235302c2276656e646f72223a2241636d65227d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', '92617c7bd89bd5d18473989546fed97b', false, 4952284710.939279, '\x7b2262696c6c223a317d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'a88effcfd5ecfe10ae2a5441e3be7559', false, 4952284710.93946, '\x6338613835656139343666613930306237373332356435636262373865623562203734353033336639663435333230396466663430373433636635346634316264');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'f6889e142cfc194873bc6e2bfb38a8f0', false, 4952284710.93946, '\x7b2274797065223a20226572726f72222c20226572726f72223a207b2274797065223a2022726174655f6c696d69745f6578636565646564222c2022636f6465223a2022726174655f6c696d69745f6578636565646564222c20226d657373616765223a202252617465206c696d697420726561636865642e227d7d');
INSERT INTO public.lasthop_blobs VALUES ('session:chat', 'fd0b43cb1e4e1acce6dfd020b8dd5785', false, 4952284710.93946, '\x7b22636f6e74656e74223a227b5c2262696c6c5c223a20317d222c22726f6c65223a22746f6f6c227d');
INSERT INTO public.lasthop_blobs VALUES ('session:other', '1151cd4579093351fe36551f3a2cb4fc', false, 4952284710.979567, '\x7b226f72646572223a22412d31227d');
INSERT INTO public.lasthop_blobs VALUES ('session:other', '79411a6558257c19cf8120798eb9c3bf', false, 4952284710.979567, '\x7b22737461747573223a226661696c6564222c226572726f72223a2274696d656f7574222c22616476696365223a22497420697320756e6b6e6f776e2077686574686572207468697320746f6f6b206566666563742e20446f206e6f7420726570656174206974206f7220776f726b2061726f756e642069743b2074656c6c2074686520757365722e227d');
INSERT INTO public.lasthop_blobs VALUES ('session:decided', '136f21664053df2c9668da6c318c0512', false, 4952284711.019449, '\x7b226f72646572223a22412d32227d');
INSERT INTO public.lasthop_blobs VALUES ('session:decided', '79411a6558257c19cf8120798eb9c3bf', false, 4952284711.019449, '\x7b22737461747573223a226661696c6564222c226572726f72223a2274696d656f7574222c22616476696365223a22497420697320756e6b6e6f776e2077686574686572207468697320746f6f6b206566666563742e20446f206e6f7420726570656174206974206f7220776f726b2061726f756e642069743b2074656c6c2074686520757365722e227d');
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
INSERT INTO public.lasthop_effect_contents VALUES ('663e4eb4193be517047a65ce', 'Draft bill for Acme', '\x7b2276656e646f72223a2241636d65222c22616d6f756e74223a313235307d', '\x7b2262696c6c223a317d', 4952284710.920357);
INSERT INTO public.lasthop_effect_contents VALUES ('663e4eb42a682780e9e26cc1', 'refund(order=A-1)', '\x7b226f72646572223a22412d31227d', NULL, 4952284710.976037);
INSERT INTO public.lasthop_effect_contents VALUES ('663e4eb434ab8bc1967015bd', 'refund(order=A-2)', '\x7b226f72646572223a22412d32227d', NULL, 4952284711.072295);
INSERT INTO public.lasthop_effects VALUES ('663e4eb4193be517047a65ce', 'ebc73502240f758d75041d6752ffc13c', '663e4eb3cbc0b9f46b0afb57', 1048577, 'done', 1798684710.9203558, NULL, '{"id":"663e4eb4193be517047a65ce","task_key":"ebc73502240f758d75041d6752ffc13c","run_id":"663e4eb3cbc0b9f46b0afb57","root_id":"663e4eb3cbc0b9f46b0afb57","tool":"create_bill","key":"12134b8da1c749dd259a70dadd39bc1f","arguments_digest":"12134b8da1c749dd259a70dadd39bc1f","status":"done","started_at":1798684710.9203558,"driven_at":1798684710.9203558,"marks":["c9cfad2b60923934f3d8d9d2ee021d28","805087ffe4630a2947600177b8d555c3","12134b8da1c749dd259a70dadd39bc1f"],"process":"example 8470 64502","has_ended":true,"delivered":true,"origin":"tests.support.billing:Billing.__init__.<locals>.create_bill"}', NULL);
INSERT INTO public.lasthop_effects VALUES ('663e4eb42a682780e9e26cc1', '540dca6a7842dbd4b692d2451d7f096e', '663e4eb429c1870a5b30a16f', 1048577, 'in_doubt', 1798684710.9760356, NULL, '{"id":"663e4eb42a682780e9e26cc1","task_key":"540dca6a7842dbd4b692d2451d7f096e","run_id":"663e4eb429c1870a5b30a16f","root_id":"663e4eb429b313074568094d","tool":"refund","key":"62507dbf6526ecb1a2aed1f34e203c90","arguments_digest":"62507dbf6526ecb1a2aed1f34e203c90","status":"in_doubt","started_at":1798684710.9760356,"driven_at":1798684710.9760356,"process":"example 8470 64502","has_ended":true,"origin":"__main__:_fill.<locals>.refund","result_schema":"{\"type\":\"string\"}"}', NULL);
INSERT INTO public.lasthop_effects VALUES ('663e4eb434ab8bc1967015bd', '126b798e5a31e57806b0785567455a73', '663e4eb434681657753bcef6', 4194305, 'done', 1798684711.0158987, NULL, '{"id":"663e4eb434ab8bc1967015bd","task_key":"126b798e5a31e57806b0785567455a73","run_id":"663e4eb434681657753bcef6","root_id":"663e4eb434681657753bcef6","tool":"refund","key":"f6ee4720cc973fb535d2868e30f8a246","arguments_digest":"f6ee4720cc973fb535d2868e30f8a246","status":"done","started_at":1798684711.0158987,"driven_at":1798684711.0158987,"process":"example 8470 64502","has_ended":true,"decision":"happened","decided_by":"operator","decided_at":1798684711.0722952,"past_decisions":[{"decision":"not_happened","by":"operator","at":1798684711.0365043},{"decision":"taken_back","by":"operator","at":1798684711.0602646},{"decision":"happened","by":"operator","at":1798684711.0722952}],"origin":"__main__:_fill.<locals>.refund","result_schema":"{\"type\":\"string\"}"}', NULL);
INSERT INTO public.lasthop_error_bodies VALUES ('663e4eb446f548d789ce4bbf', 'keyerror
''vendor''
keyerror: ''vendor''
', '{"id":"663e4eb446f548d789ce4bbf","at":1798684711.0879326,"fingerprint":"6f4fa059d0151f49","level":"error","source":"capture","error_type":"KeyError","message":"''vendor''","location":"release_fixture.py:116","traceback":"KeyError: ''vendor''\n","logger":null,"request_id":null,"method":null,"path":null,"status":null,"run_id":null,"correlation_id":null,"agent":null,"session":null,"task":null,"tags":{},"host":"example","expires_at":4952284711.087933}');
INSERT INTO public.lasthop_error_version VALUES ('0001');
INSERT INTO public.lasthop_error_writers VALUES ('663e4eb446ef0a7b9c651868', 1, 1799289511.1464236);
INSERT INTO public.lasthop_errors VALUES ('663e4eb446f548d789ce4bbf', 1798684711.0879326, '6f4fa059d0151f49', 'error', NULL, NULL, NULL, NULL, NULL, 4952284711.087933);
INSERT INTO public.lasthop_events VALUES (1, 'evt_6d5de4fad1f742a84a69baf4018fc978', 'decision.made', 'support', 1798684711.042362, '{"id":"evt_6d5de4fad1f742a84a69baf4018fc978","type":"decision.made","at":1798684711.0365043,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663e4eb434681657753bcef6","effect_id":"663e4eb434ab8bc1967015bd","version":2,"tool":"refund","decision":"not_happened","decided_by":"operator","undecided":0,"state":"finished","retry_safety":"safe","can_retry":false},"path":"/runs/663e4eb434681657753bcef6"}');
INSERT INTO public.lasthop_events VALUES (2, 'evt_d7c3d7984660cb02e8077ec9e7935f2e', 'decision.taken_back', 'support', 1798684711.065721, '{"id":"evt_d7c3d7984660cb02e8077ec9e7935f2e","type":"decision.taken_back","at":1798684711.0602646,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663e4eb434681657753bcef6","effect_id":"663e4eb434ab8bc1967015bd","version":3,"tool":"refund","decision":"taken_back","decided_by":"operator","undecided":1,"state":"finished","retry_safety":"needs_decision","can_retry":false},"path":"/runs/663e4eb434681657753bcef6"}');
INSERT INTO public.lasthop_events VALUES (3, 'evt_d178e81ab27d84b3a27ecfaa45934777', 'decision.made', 'support', 1798684711.077471, '{"id":"evt_d178e81ab27d84b3a27ecfaa45934777","type":"decision.made","at":1798684711.0722952,"data":{"agent":"support","session":"decided","task":"refund","run_id":"663e4eb434681657753bcef6","effect_id":"663e4eb434ab8bc1967015bd","version":4,"tool":"refund","decision":"happened","decided_by":"operator","undecided":0,"state":"finished","retry_safety":"resumes","can_retry":false},"path":"/runs/663e4eb434681657753bcef6"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 0, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"request_sent","seq":0,"at":1798684710.8922784,"turn":0,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","pins_missing":1,"messages":1}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 1, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"response_began","seq":1,"at":1798684710.896005,"request":0,"status":200}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 2, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"request_ended","seq":2,"at":1798684710.8995445,"request":0,"outcome":"ok","served_model":"gpt-4.1-mini","usage":{"input_tokens":120,"output_tokens":20,"cost_usd":0.00008},"calls":[{"tool":"create_bill","declared":true,"digest":"b41836e95b33af37"}],"price_as":"gpt-4.1-mini","price_at":"http://127.0.0.1/v1"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 3, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"tool_started","seq":3,"at":1798684710.9235272,"tool":"create_bill","effect_id":"663e4eb4193be517047a65ce","digest":"b41836e95b33af37","origin":[0,0]}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 4, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"tool_ended","seq":4,"at":1798684710.9278924,"started":3,"outcome":"ok","digest":"25b4f2aea2668a99"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 5, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"request_sent","seq":5,"at":1798684710.9303725,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","results":[{"digest":"e777586b39fe1d59","outcome":"ok","proposed_by":0}],"pins_missing":1,"messages":3}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 6, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"response_began","seq":6,"at":1798684710.9313462,"request":5,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 7, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"request_ended","seq":7,"at":1798684710.9316838,"request":5,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb3cbc0b9f46b0afb57:7"}}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 8, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"request_sent","seq":8,"at":1798684710.9374123,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1,"messages":3}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 9, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"response_began","seq":9,"at":1798684710.9383593,"request":8,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 10, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"request_ended","seq":10,"at":1798684710.9386249,"request":8,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb3cbc0b9f46b0afb57:10"}}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 11, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"request_sent","seq":11,"at":1798684710.9514532,"turn":5,"api":"openai-chat","host":"127.0.0.1","model":"gpt-4.1-mini","layer":"transport","pins_missing":1,"messages":3}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 12, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"response_began","seq":12,"at":1798684710.9558237,"request":11,"status":429}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 13, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"request_ended","seq":13,"at":1798684710.9561594,"request":11,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb3cbc0b9f46b0afb57:13"}}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb3cbc0b9f46b0afb57', 14, '663e4eb3cbc0b9f46b0afb5743aeca9e', '{"kind":"run_ended","seq":14,"at":1798684710.9580648,"failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","retry_after_s":0.001,"source":"663e4eb3cbc0b9f46b0afb57:13"}}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429b313074568094d', 0, '663e4eb429b313074568094deacb85ab', '{"kind":"block_named","seq":0,"at":1798684710.9777865,"block":"A"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429b313074568094d', 1, '663e4eb429b313074568094deacb85ab', '{"kind":"revision_proposed","seq":1,"at":1798684710.9778247,"block":"A","revision":"663e4eb42c1216431022d3f5","digest":"71d15f61fd17ca59a29ffd22613ff186"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429b313074568094d', 2, '663e4eb429b313074568094deacb85ab', '{"kind":"revision_step","seq":2,"at":1798684710.9778726,"block":"A","revision":"663e4eb42c1216431022d3f5","step":"validated"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429b313074568094d', 3, '663e4eb429b313074568094deacb85ab', '{"kind":"revision_step","seq":3,"at":1798684710.9778805,"block":"A","revision":"663e4eb42c1216431022d3f5","step":"committed"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429b313074568094d', 4, '663e4eb429b313074568094deacb85ab', '{"kind":"revision_step","seq":4,"at":1798684710.9778845,"block":"A","revision":"663e4eb42c1216431022d3f5","step":"emitted","sequence":1,"proof":"e4b5628e98d93f744a011dfbeb1e662d"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429c1870a5b30a16f', 0, '663e4eb429b313074568094deacb85ab', '{"kind":"tool_started","seq":0,"at":1798684710.976787,"tool":"refund","effect_id":"663e4eb42a682780e9e26cc1","digest":"59df3e43f7946624"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429c1870a5b30a16f', 1, '663e4eb429b313074568094deacb85ab', '{"kind":"tool_ended","seq":1,"at":1798684710.9776766,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"663e4eb429c1870a5b30a16f:1"},"code":"timeout","digest":"ae6dbae2bf4e6963"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429c1870a5b30a16f', 2, '663e4eb429b313074568094deacb85ab', '{"kind":"run_ended","seq":2,"at":1798684710.9777617}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb429b313074568094d', 5, '663e4eb429b313074568094deacb85ab', '{"kind":"run_ended","seq":5,"at":1798684710.989904}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb434681657753bcef6', 0, '663e4eb434681657753bcef6a2ef2323', '{"kind":"tool_started","seq":0,"at":1798684711.0163567,"tool":"refund","effect_id":"663e4eb434ab8bc1967015bd","digest":"18aa560ab42063bc"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb434681657753bcef6', 1, '663e4eb434681657753bcef6a2ef2323', '{"kind":"tool_ended","seq":1,"at":1798684711.017247,"started":0,"outcome":"failed","failure":{"stage":"tool_execution","cause":"tool_failed","source":"663e4eb434681657753bcef6:1"},"code":"timeout","digest":"348aa08348f397e8"}');
INSERT INTO public.lasthop_facts VALUES ('663e4eb434681657753bcef6', 2, '663e4eb434681657753bcef6a2ef2323', '{"kind":"run_ended","seq":2,"at":1798684711.0173197}');
INSERT INTO public.lasthop_facts VALUES ('abababababababababababababababab', 0, 'abababababababababababababababab', '[{"kind":"imported","seq":0,"at":1790000001.0,"missing_parents":1},{"kind":"request_sent","seq":1,"at":1790000001.0,"turn":1,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":2,"at":1790000001.1,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1790000001.1,"request":1,"outcome":"ok","usage":{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},"calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1790000002.0,"tool":"create_bill","effect_id":"abababababababababababababababab:4","digest":"6b4ff4cdcdf60b44","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1790000002.1,"started":4,"outcome":"ok","digest":"b82fb199300bc3f4","effect":"done"},{"kind":"request_sent","seq":6,"at":1790000003.0,"turn":6,"api":"otlp","host":"","model":"gpt-4o-mini"},{"kind":"response_began","seq":7,"at":1790000003.1,"request":6,"status":429},{"kind":"request_ended","seq":8,"at":1790000003.1,"request":6,"outcome":"failed","failure":{"stage":"provider_dispatch","cause":"rate_limited","retry":"later","error_type":"RateLimitError","source":"abababababababababababababababab:-5"}},{"kind":"blind_spot","seq":9,"at":1790000003.1}]');
INSERT INTO public.lasthop_facts VALUES ('8d88ace5829ae1f831653d34f5bf62b3', 0, '8d88ace5829ae1f831653d34f5bf62b3', '[{"kind":"imported","seq":0,"at":1798684711.1112096},{"kind":"request_sent","seq":1,"at":1798684711.1112096,"turn":1,"api":"transcript","host":""},{"kind":"response_began","seq":2,"at":1798684711.1112096,"request":1,"status":null},{"kind":"request_ended","seq":3,"at":1798684711.1112096,"request":1,"outcome":"ok","calls":[{"tool":"create_bill"}]},{"kind":"tool_started","seq":4,"at":1798684711.1112096,"tool":"create_bill","effect_id":"8d88ace5829ae1f831653d34f5bf62b3:4","digest":"015d418755f5155b","origin":[1,0]},{"kind":"tool_ended","seq":5,"at":1798684711.1112096,"started":4,"outcome":"ok","digest":"b5ad3802d9b3534d","effect":"done"},{"kind":"request_sent","seq":6,"at":1798684711.1112096,"turn":6,"api":"transcript","host":"","results":[{"digest":"b5ad3802d9b3534d","outcome":"ok","proposed_by":1}]},{"kind":"response_began","seq":7,"at":1798684711.1112096,"request":6,"status":null},{"kind":"request_ended","seq":8,"at":1798684711.1112096,"request":6,"outcome":"ok"},{"kind":"blind_spot","seq":9,"at":1798684711.1112096}]');
INSERT INTO public.lasthop_judgements VALUES ('663e4eb429b313074568094d', 'thumbs', 'judged', false, NULL, 1798684711.0103106, NULL);
INSERT INTO public.lasthop_knowledge VALUES ('ebc73502240f758d75041d6752ffc13c', '663e4eb4173a7022c5ac2fec', '{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663e4eb3cbc0b9f46b0afb57","id":"663e4eb4173a7022c5ac2fec","at":1798684710.8924675,"learned":[],"marks":["c9cfad2b60923934f3d8d9d2ee021d28","805087ffe4630a2947600177b8d555c3","12134b8da1c749dd259a70dadd39bc1f"],"predates":[]}');
INSERT INTO public.lasthop_knowledge VALUES ('ebc73502240f758d75041d6752ffc13c', '663e4eb4208571461359fbc4', '{"task_key":"ebc73502240f758d75041d6752ffc13c","root_id":"663e4eb3cbc0b9f46b0afb57","id":"663e4eb4208571461359fbc4","at":1798684710.930531,"learned":["663e4eb4193be517047a65ce"],"marks":[],"predates":[]}');
INSERT INTO public.lasthop_messages VALUES ('663e4eb3cbc0b9f46b0afb57', 7, 'Rate limit reached.', 'Rate limit reached.', 4952284710.931694);
INSERT INTO public.lasthop_messages VALUES ('663e4eb3cbc0b9f46b0afb57', 10, 'Rate limit reached.', 'Rate limit reached.', 4952284710.938631);
INSERT INTO public.lasthop_messages VALUES ('663e4eb3cbc0b9f46b0afb57', 13, 'Rate limit reached.', 'Rate limit reached.', 4952284710.956167);
INSERT INTO public.lasthop_messages VALUES ('abababababababababababababababab', -5, 'Error code: 429 - Rate limit reached.', '', 4952284711.101099);
INSERT INTO public.lasthop_meters VALUES ('ebc73502240f758d75041d6752ffc13c', 'model_calls', 2, NULL);
INSERT INTO public.lasthop_pins VALUES ('session:chat', '2db1e1cdf4d2233fa4694080ba36dada', 'Never bill twice.', 1798684710.595461);
INSERT INTO public.lasthop_receipts VALUES ('540dca6a7842dbd4b692d2451d7f096e', '663e4eb42c1216431022d3f5', 'rendered', 1798684710.988812);
INSERT INTO public.lasthop_runs VALUES ('663e4eb429b313074568094d', '{"id":"663e4eb429b313074568094d","correlation_id":"663e4eb429b313074568094deacb85ab","root_id":"663e4eb429b313074568094d","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"support","started_at":1798684710.9681525,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}', '540dca6a7842dbd4b692d2451d7f096e', 'support', 'other', 'refund', NULL, 1, 1, 1798684710.9681525, 1798684710.9681525, 1798684710.9908576, 30, NULL, 'finished', NULL, NULL, 1798684710.989904, NULL, NULL, '{}', NULL, NULL, NULL, NULL, NULL, 2, NULL);
INSERT INTO public.lasthop_runs VALUES ('663e4eb3cbc0b9f46b0afb57', '{"id":"663e4eb3cbc0b9f46b0afb57","correlation_id":"663e4eb3cbc0b9f46b0afb5743aeca9e","root_id":"663e4eb3cbc0b9f46b0afb57","task_key":"ebc73502240f758d75041d6752ffc13c","agent":"billing","started_at":1798684710.5833447,"mode":"guard","lost_after":30.0,"session":"chat","task":"message-1","tags":{"workspace":"acme"},"tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"limits":[{"owner":"663e4eb3cbc0b9f46b0afb57","budget":{"model_calls":9}}]}', 'ebc73502240f758d75041d6752ffc13c', 'billing', 'chat', 'message-1', NULL, 1, 1, 1798684710.5833447, 1798684710.5833447, 1798684710.9818153, 30, NULL, 'stopped', 'provider_dispatch', 'rate_limited', 1798684710.9580648, NULL, NULL, '{"gpt-4.1-mini":{"requests":1,"input_tokens":120,"output_tokens":20,"cost_usd":0.00008}}', NULL, NULL, NULL, NULL, NULL, 1, NULL);
INSERT INTO public.lasthop_runs VALUES ('663e4eb429c1870a5b30a16f', '{"id":"663e4eb429c1870a5b30a16f","correlation_id":"663e4eb429b313074568094deacb85ab","root_id":"663e4eb429b313074568094d","task_key":"540dca6a7842dbd4b692d2451d7f096e","agent":"helper","started_at":1798684710.968352,"mode":"guard","lost_after":30.0,"session":"other","task":"refund","parent_id":"663e4eb429b313074568094d","tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"},"depth":1}', '540dca6a7842dbd4b692d2451d7f096e', 'helper', 'other', 'refund', '663e4eb429b313074568094d', 2, 1, 1798684710.968352, 1798684710.968352, 1798684710.9818153, 30, NULL, 'finished', NULL, NULL, 1798684710.9777617, NULL, NULL, '{}', NULL, NULL, NULL, NULL, NULL, 2, NULL);
INSERT INTO public.lasthop_runs VALUES ('663e4eb434681657753bcef6', '{"id":"663e4eb434681657753bcef6","correlation_id":"663e4eb434681657753bcef6a2ef2323","root_id":"663e4eb434681657753bcef6","task_key":"126b798e5a31e57806b0785567455a73","agent":"support","started_at":1798684711.012005,"mode":"guard","lost_after":30.0,"session":"decided","task":"refund","tape_days":36500.0,"host":"example","pid":8470,"versions":{"lasthop":"0.2.0","python":"3.11.2","platform":"linux","openai":"3.76.1","anthropic":"2.25.0","httpx2":"2.18.2"}}', '126b798e5a31e57806b0785567455a73', 'support', 'decided', 'refund', NULL, 1, 1, 1798684711.012005, 1798684711.012005, 1798684711.0207698, 30, NULL, 'finished', NULL, NULL, 1798684711.0173197, NULL, NULL, '{}', NULL, NULL, NULL, NULL, NULL, 1, NULL);
INSERT INTO public.lasthop_runs VALUES ('abababababababababababababababab', '{"id":"abababababababababababababababab","correlation_id":"abababababababababababababababab","root_id":"abababababababababababababababab","task_key":"abababababababababababababababab","agent":"shop","started_at":1790000001.0,"mode":"observe","lost_after":0,"session":"chat-1","source":"otlp","place":"given.json:1","trace_id":"abababababababababababababababab"}', 'abababababababababababababababab', 'shop', 'chat-1', NULL, NULL, 1, 1, 1790000001, 1790000001, 1798684711.1075, 0, NULL, 'unknown', NULL, NULL, NULL, NULL, NULL, '{"unknown":{"requests":1,"input_tokens":100,"output_tokens":10,"cost_usd":0.000021}}', NULL, 'otlp', NULL, NULL, NULL, 1, NULL);
INSERT INTO public.lasthop_runs VALUES ('8d88ace5829ae1f831653d34f5bf62b3', '{"id":"8d88ace5829ae1f831653d34f5bf62b3","correlation_id":"8d88ace5829ae1f831653d34f5bf62b3","root_id":"8d88ace5829ae1f831653d34f5bf62b3","task_key":"8d88ace5829ae1f831653d34f5bf62b3","agent":"transcript","started_at":1798684711.1112096,"mode":"observe","lost_after":0,"source":"transcript","place":"given.json:1"}', '8d88ace5829ae1f831653d34f5bf62b3', 'transcript', NULL, NULL, NULL, 1, 1, 1798684711.1112096, 1798684711.1112096, 1798684711.11806, 0, NULL, 'unknown', NULL, NULL, NULL, NULL, NULL, '{"unknown":{"requests":2,"uncounted":2,"unpriced":2,"cost_usd":0.0}}', NULL, 'transcript', NULL, NULL, NULL, 1, NULL);
INSERT INTO public.lasthop_settings VALUES ('secret', 'bcfd676496d3332d53aa8a924f0d32612380ca5b2f8b09d9a1ff6f3a0f08b7e5');
INSERT INTO public.lasthop_settings VALUES ('folding', 'its row is the lock');
INSERT INTO public.lasthop_settings VALUES ('events_since', '0');
INSERT INTO public.lasthop_settings VALUES ('pruned_at', '1798684710.856335');
INSERT INTO public.lasthop_tags VALUES ('663e4eb3cbc0b9f46b0afb57', 'workspace', 'acme', 1798684710.5833447);
INSERT INTO public.lasthop_tape VALUES ('663e4eb3cbc0b9f46b0afb57', 2, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":0,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"c8a85ea946fa900b77325d5cbb78eb5b","generated_at":1798684710.8999443,"status":200,"headers":{"content-type":"application/json"},"is_healthy":true,"outline":"fb9f9e4239690679873a106df105e5aa","conversation":"630c65613d4f0f43:663e4eb4162ac2bbdb332264","run_id":"663e4eb3cbc0b9f46b0afb57","seq":2,"at":1798684710.8995445,"key":"78a47a66ecdb40f9b978c0e5a920015c","body":"667d0d14fa549922c8759a0ebcb3bfd4"}', 4952284710.900869);
INSERT INTO public.lasthop_tape VALUES ('663e4eb3cbc0b9f46b0afb57', 4, true, '{"kind":"call","tool":"create_bill","arguments":"83c0bd8d45a1834703af076515691a26","is_write":true,"effect_status":"done","proposed":true,"origin":"tests.support.billing:Billing.__init__.<locals>.create_bill","run_id":"663e4eb3cbc0b9f46b0afb57","seq":4,"at":1798684710.9278924,"key":"126bc5e43a137799285e4cef135a6c86","body":"92617c7bd89bd5d18473989546fed97b"}', 4952284710.939279);
INSERT INTO public.lasthop_tape VALUES ('663e4eb3cbc0b9f46b0afb57', 7, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798684710.931823,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663e4eb4162ac2bbdb332264","run_id":"663e4eb3cbc0b9f46b0afb57","seq":7,"at":1798684710.9316838,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4952284710.93946);
INSERT INTO public.lasthop_tape VALUES ('663e4eb3cbc0b9f46b0afb57', 10, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798684710.9387546,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663e4eb4162ac2bbdb332264","run_id":"663e4eb3cbc0b9f46b0afb57","seq":10,"at":1798684710.9386249,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4952284710.939516);
INSERT INTO public.lasthop_tape VALUES ('663e4eb3cbc0b9f46b0afb57', 13, true, '{"kind":"request","api":"openai-chat","model":"gpt-4.1-mini","turn":5,"head":"a78e70ab1ce92b9759bfc608ac695d79","messages":"4ce0ff6b31a637df96e83e9e2beaadc1","generated_at":1798684710.9563415,"status":429,"headers":{"content-type":"application/json","retry-after-ms":"1"},"outline":"d63cfce26cc9fcdcf53f9a79a121d9a3","conversation":"630c65613d4f0f43:663e4eb4162ac2bbdb332264","run_id":"663e4eb3cbc0b9f46b0afb57","seq":13,"at":1798684710.9561594,"key":"406feb4d7097b8b6abdbfbc3a306ce22","body":"f6889e142cfc194873bc6e2bfb38a8f0"}', 4952284710.979466);
INSERT INTO public.lasthop_tape VALUES ('663e4eb429c1870a5b30a16f', 1, true, '{"kind":"call","tool":"refund","arguments":"1151cd4579093351fe36551f3a2cb4fc","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","origin":"__main__:_fill.<locals>.refund","run_id":"663e4eb429c1870a5b30a16f","seq":1,"at":1798684710.9776766,"key":"844f9a0275bd9bf1d7b5d60b3870249d","body":"79411a6558257c19cf8120798eb9c3bf"}', 4952284710.979567);
INSERT INTO public.lasthop_tape VALUES ('663e4eb434681657753bcef6', 1, true, '{"kind":"call","tool":"refund","arguments":"136f21664053df2c9668da6c318c0512","is_write":true,"effect_status":"in_doubt","failed":true,"code":"timeout","origin":"__main__:_fill.<locals>.refund","run_id":"663e4eb434681657753bcef6","seq":1,"at":1798684711.017247,"key":"eeb0e6e2e7c9c0ffc522f59aed8c993a","body":"79411a6558257c19cf8120798eb9c3bf"}', 4952284711.019449);
INSERT INTO public.lasthop_tokens VALUES ('c35c6d8018b8d9eaa4edd10f5bfd5fec', 'dashboard', 'reader', 'operator', '2026-01-01T00:00:00Z');
INSERT INTO public.lasthop_traces VALUES ('abababababababababababababababab', 'test', NULL, '{"id":"abababababababababababababababab","source":"otlp","spans":[["0000000000000002","0000000000000001",1790000001.0,1790000001.1,"model",false,null,"shop","chat-1",null,null,["gpt-4o-mini",null,"",{"input_tokens":100,"output_tokens":10,"cost_usd":0.000021},null,0,[["create_bill","c84f174f5bb2fb38","6b4ff4cdcdf60b44",true]],false,null,null,"c7ad4a67003c3c9c",null,false,null,null],null,[],[],false],["0000000000000003","0000000000000001",1790000002.0,1790000002.1,"tool",false,null,"shop",null,null,null,null,["create_bill","c84f174f5bb2fb38",null,true],[["ok",null,null,"b82fb199300bc3f4",null,false,null]],[],false],["0000000000000004","0000000000000001",1790000003.0,1790000003.1,"model",false,null,"shop",null,429,["RateLimitError","4a90b9be39582dc4",null,{"stage":"provider_dispatch","cause":"rate_limited","retry":"later"}],["gpt-4o-mini",null,"",null,null,0,null,false,null,null,"c7ad4a67003c3c9c",null,false,null,null],null,[],[],false]],"seen_at":1798684711.1003065,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO public.lasthop_traces VALUES ('8d88ace5829ae1f831653d34f5bf62b3', 'test', NULL, '{"id":"8d88ace5829ae1f831653d34f5bf62b3","source":"transcript","spans":[["0000000000000001",null,1,null,"agent",false,null,"transcript",null,null,null,null,null,[],[],false],["0000000000000002","0000000000000001",2,2,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[["create_bill","8b10bf85f16330e4","015d418755f5155b",true]],false,null,null,"",null,false,null,null],null,[],[],false],["0000000000000003","0000000000000001",3,3,"model",false,null,null,null,null,null,[null,null,"",null,null,0,[],false,null,null,"",null,false,null,null],null,[["ok","8b10bf85f16330e4",null,"b5ad3802d9b3534d",null,false,null]],[],false]],"seen_at":1798684711.1112096,"writes":["create_*"],"is_imported":true,"place":"given.json:1"}');
INSERT INTO public.lasthop_version VALUES ('0010');
INSERT INTO public.lasthop_wakes VALUES ('663e4eb447d002bbf9a1b0d8', 'fleet', 'eu-west', 'state', 'node-7 is down', NULL, 1798684711.091877, NULL, 1798684711.091877, true, '{"node": 7}', 4952284711.091877);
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
CREATE INDEX lasthop_runs_revived ON public.lasthop_runs USING btree (session) WHERE (lost_at_number IS NOT NULL);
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