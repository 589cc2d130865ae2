BEGIN TRANSACTION;
CREATE TABLE lasthop_error_bodies (
	error_id TEXT NOT NULL, 
	folded TEXT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (error_id)
);
INSERT INTO "lasthop_error_bodies" VALUES('663e4eb2ac803bc0548aa1f3','keyerror
''vendor''
keyerror: ''vendor''
','{"id":"663e4eb2ac803bc0548aa1f3","at":1798684709.406675,"fingerprint":"6f4fa059d0151f49","level":"error","source":"capture","error_type":"KeyError","message":"''vendor''","location":"release_fixture.py:116","traceback":"KeyError: ''vendor''\n","logger":null,"request_id":null,"method":null,"path":null,"status":null,"run_id":null,"correlation_id":null,"agent":null,"session":null,"task":null,"tags":{},"host":"example","expires_at":4952284709.406675}');
CREATE TABLE lasthop_error_tags (
	error_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (error_id, name)
)
 WITHOUT ROWID

;
CREATE TABLE lasthop_error_tallies (
	fingerprint TEXT NOT NULL, 
	minute BIGINT NOT NULL, 
	suppressed BIGINT NOT NULL, 
	dropped BIGINT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (fingerprint, minute)
)
 WITHOUT ROWID

;
CREATE TABLE lasthop_error_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT lasthop_error_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "lasthop_error_version" VALUES('0001');
CREATE TABLE lasthop_error_writers (
	id TEXT NOT NULL, 
	batch BIGINT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "lasthop_error_writers" VALUES('663e4eb2abf6b1634d7dc335',1,1.79928950944351673125e+09);
CREATE TABLE lasthop_errors (
	id TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	fingerprint TEXT NOT NULL, 
	level TEXT NOT NULL, 
	status INTEGER, 
	request_id TEXT, 
	run_id TEXT, 
	session TEXT, 
	task TEXT, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "lasthop_errors" VALUES('663e4eb2ac803bc0548aa1f3',1.79868470940667510033e+09,'6f4fa059d0151f49','error',NULL,NULL,NULL,NULL,NULL,4.95228470940667533884e+09);
CREATE INDEX lasthop_errors_by_time ON lasthop_errors (at, id);
CREATE INDEX lasthop_errors_by_fingerprint ON lasthop_errors (fingerprint, at, id, level, expires_at);
CREATE INDEX lasthop_errors_by_request ON lasthop_errors (request_id, at);
CREATE INDEX lasthop_errors_by_run ON lasthop_errors (run_id, at);
CREATE INDEX lasthop_errors_by_session ON lasthop_errors (session, at);
CREATE INDEX lasthop_errors_by_task ON lasthop_errors (task, at);
CREATE INDEX lasthop_errors_by_expiry ON lasthop_errors (expires_at);
CREATE INDEX lasthop_error_tags_by_value ON lasthop_error_tags (name, value);
CREATE INDEX lasthop_error_tallies_by_expiry ON lasthop_error_tallies (expires_at);
COMMIT;