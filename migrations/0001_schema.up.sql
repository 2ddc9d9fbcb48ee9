-- Every key begins with the tenant, and no transaction spans tenants.
-- A column named *_key is a keyed digest of a name, so it can outlive the name's erasure.
-- A column named mac is made with the keyring, so that a row cannot be forged from here.

CREATE TABLE node (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    node_id     text  NOT NULL,
    fingerprint bytea NOT NULL
);

CREATE TABLE tenants (
    id   integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE
);

CREATE TABLE api_keys (
    tenant_id    integer NOT NULL REFERENCES tenants,
    id           text    NOT NULL,
    name         text    NOT NULL,
    digest       bytea   NOT NULL,
    capabilities text[]  NOT NULL,
    made_by      text    NOT NULL,
    lineage      text[]  NOT NULL, -- the keys that delegated it, root first
    created_at   timestamptz NOT NULL,
    expires_at   timestamptz,
    mac          bytea   NOT NULL,
    PRIMARY KEY (tenant_id, id),
    UNIQUE (tenant_id, name)
);
CREATE INDEX api_keys_by_digest ON api_keys (digest);

-- Console sessions that were ended before their time.
CREATE TABLE ended_sessions (
    tenant_id  integer NOT NULL REFERENCES tenants,
    digest     bytea   NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, digest)
);

-- What governs a tenant: its policy, retention, holds and revoked keys.
CREATE TABLE controls (
    tenant_id integer NOT NULL REFERENCES tenants,
    name      text    NOT NULL,
    body      bytea   NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

-- The head of each log. Every commit of a tenant updates its row first, which orders the replicas.
CREATE TABLE logs (
    tenant_id integer PRIMARY KEY REFERENCES tenants,
    epoch     bigint NOT NULL, -- rises when the log is restarted
    size      bigint NOT NULL,
    edge      bytea  NOT NULL,
    controls  bytea  NOT NULL, -- a hash of all the tenant's rows there
    home      text   NOT NULL, -- the this_database() in which the log may grow
    mac       bytea  NOT NULL
) WITH (fillfactor = 20);

-- Tells a database from one that was restored from its dump. A standby counts as the same.
CREATE FUNCTION this_database() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (pg_control_system()).system_identifier || '/' || 'logs'::regclass::oid;
END $$;

-- The hashes of the tiles, sixteen to a row.
CREATE TABLE log_hashes (
    tenant_id integer NOT NULL,
    level     integer NOT NULL,
    start     bigint  NOT NULL,
    hashes    bytea   NOT NULL,
    PRIMARY KEY (tenant_id, level, start)
);

-- Checkpoints that a witness cosigned or an authority stamped.
CREATE TABLE anchors (
    tenant_id   integer NOT NULL REFERENCES tenants,
    size        bigint  NOT NULL,
    anchored_at timestamptz NOT NULL,
    checkpoint  bytea   NOT NULL,
    cosigned    boolean NOT NULL,
    stamp       bytea,
    PRIMARY KEY (tenant_id, size)
);

-- The few-valued filters of a record, which share one index on entries.
CREATE TABLE facets (
    tenant_id integer NOT NULL,
    facet_key uuid NOT NULL,
    app_id    text NOT NULL,
    provider  text NOT NULL,
    model     text NOT NULL,
    kind      text NOT NULL,
    principal text NOT NULL,
    PRIMARY KEY (tenant_id, facet_key)
);

-- One row for each leaf of the log: a record, or a project without its records.
CREATE TABLE entries (
    log_index       bigint      NOT NULL,
    attested_at     timestamptz NOT NULL,
    tenant_id       integer     NOT NULL,
    id_key          uuid        NOT NULL, -- recognises a retry
    facet_key       uuid,                 -- null for a project, and once erased
    hash            bytea       NOT NULL,
    execution_id    text COLLATE "C",
    workflow_id     text COLLATE "C",
    conversation_id text COLLATE "C",
    subject         text COLLATE "C",
    erased_by       bigint,               -- the log_index of the erasure
    signature       bytea       NOT NULL,
    receipt         bytea       NOT NULL,
    body            bytea,                -- canonical JSON, which jsonb would rewrite; null once erased
    PRIMARY KEY (tenant_id, log_index)
);
CREATE UNIQUE INDEX entries_by_id ON entries (tenant_id, id_key);
CREATE INDEX entries_by_hash ON entries (tenant_id, hash);
CREATE INDEX entries_by_facet ON entries (tenant_id, facet_key, log_index) WHERE facet_key IS NOT NULL;
CREATE INDEX entries_by_workflow ON entries (tenant_id, workflow_id, log_index) WHERE workflow_id IS NOT NULL;
CREATE INDEX entries_by_conversation ON entries (tenant_id, conversation_id, log_index) WHERE conversation_id IS NOT NULL;
CREATE INDEX entries_by_subject ON entries (tenant_id, subject, log_index) WHERE subject IS NOT NULL;
-- A receipt is mostly hex, so it stays in the row as it is. A body of a few
-- kilobytes stays there too, compressed, which saves a second table's insert.
ALTER TABLE entries ALTER receipt SET STORAGE PLAIN, ALTER body SET STORAGE MAIN;

-- For each full block of 256 entries, bounds that turn a range of times into a
-- range of positions. Receipts are signed before they queue, so their times
-- are only nearly in order; these two columns are in order exactly.
CREATE TABLE log_blocks (
    tenant_id       integer NOT NULL,
    start           bigint  NOT NULL,
    latest_so_far   timestamptz NOT NULL,
    earliest_onward timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, start)
);
CREATE INDEX log_blocks_by_latest ON log_blocks (tenant_id, latest_so_far, start);
CREATE INDEX log_blocks_by_earliest ON log_blocks (tenant_id, earliest_onward, start);

-- How many records the full blocks hold.
CREATE TABLE counts (
    tenant_id integer NOT NULL,
    hour      timestamptz NOT NULL,
    facet_key uuid   NOT NULL,
    records   bigint NOT NULL,
    PRIMARY KEY (tenant_id, hour, facet_key)
) WITH (fillfactor = 50);

-- A project under construction. A governed action is one too, and a bundle
-- made elsewhere claims a row, so that all three share one space of ids.
CREATE TABLE workflows (
    tenant_id    integer NOT NULL,
    workflow_key uuid    NOT NULL,
    position     bigint  NOT NULL, -- counted within the tenant and kind under the log's lock, so in commit order
    created_at   timestamptz NOT NULL,
    kind         text NOT NULL CHECK (kind IN ('workflow', 'action', 'registered')),
    app_id       text NOT NULL,
    principal    text NOT NULL,
    subject      text COLLATE "C",
    header       bytea, -- null once erased
    mac          bytea NOT NULL,
    PRIMARY KEY (tenant_id, workflow_key)
);
CREATE INDEX workflows_in_order ON workflows (tenant_id, kind, position);
CREATE INDEX workflows_by_age ON workflows (tenant_id, created_at) WHERE kind = 'workflow' AND header IS NOT NULL;
CREATE INDEX workflows_by_subject ON workflows (tenant_id, subject) WHERE subject IS NOT NULL;

-- Whoever inserts the next sequence wins. A last row without a hash closes the workflow.
CREATE TABLE steps (
    size         bigint  NOT NULL, -- of the bundle up to here
    tenant_id    integer NOT NULL,
    sequence     integer NOT NULL,
    workflow_key uuid    NOT NULL,
    step_key     uuid,
    hash         bytea,
    entry        bytea, -- the registry entry
    signals      bytea, -- a summary of the record's signals
    mac          bytea   NOT NULL,
    PRIMARY KEY (tenant_id, workflow_key, sequence)
);
CREATE UNIQUE INDEX steps_by_id ON steps (tenant_id, step_key);
CREATE UNIQUE INDEX steps_by_hash ON steps (tenant_id, hash, workflow_key);

CREATE TABLE projects (
    tenant_id    integer NOT NULL,
    log_index    bigint  NOT NULL,
    workflow_key uuid    NOT NULL,
    bundle_id    text    NOT NULL,
    title        text    NOT NULL,
    app_name     text    NOT NULL,
    tags         text[]  NOT NULL,
    total_steps  integer NOT NULL,
    apps         text[]  NOT NULL, -- a reader needs all of these
    owners       text[]  NOT NULL, -- or to be one of these
    terms        text[]  NOT NULL,
    PRIMARY KEY (tenant_id, log_index),
    UNIQUE (tenant_id, workflow_key)
);

-- Finds projects by app name, tag or word of the title, in the log's order.
CREATE TABLE project_terms (
    tenant_id integer NOT NULL,
    term      text COLLATE "C" NOT NULL,
    log_index bigint  NOT NULL,
    PRIMARY KEY (tenant_id, term, log_index)
);

-- An index of governed actions. Their state is in their steps.
CREATE TABLE actions (
    tenant_id    integer NOT NULL,
    workflow_key uuid    NOT NULL,
    position     bigint  NOT NULL, -- its workflow's
    scope        text NOT NULL,
    state        text NOT NULL,
    expires_at   timestamptz, -- null once ended
    PRIMARY KEY (tenant_id, workflow_key)
);
CREATE INDEX actions_in_order ON actions (tenant_id, position);
CREATE INDEX actions_by_state ON actions (tenant_id, state, position);
CREATE INDEX actions_by_expiry ON actions (tenant_id, expires_at) WHERE expires_at IS NOT NULL;

-- Moves the head of a log if it is where the caller last saw it, and else ends the transaction.
CREATE FUNCTION advance_log(tenant integer, seen bytea, new_size bigint, new_edge bytea, new_mac bytea)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- Else the inserts that follow would be planned anew for each length of their arrays.
    plans text := set_config('plan_cache_mode', 'force_generic_plan', true);
BEGIN
    IF current_setting('synchronous_commit') IN ('off', 'local') THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    UPDATE logs SET size = new_size, edge = new_edge, mac = new_mac
    WHERE tenant_id = tenant AND mac = seen AND split_part(home, '/', 2)::oid = tableoid; -- or a dump was restored under this replica
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'another replica moved the log; certd will try again';
    END IF;
END $$;

-- Sums up a block that has just become full.
CREATE FUNCTION close_block(tenant integer, first bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    earliest timestamptz;
    latest   timestamptz;
BEGIN
    WITH block AS (
        SELECT date_bin('1 hour', attested_at, timestamptz 'epoch') AS hour, facet_key,
               count(*) AS records, min(attested_at) AS low, max(attested_at) AS high
        FROM entries WHERE tenant_id = tenant AND log_index >= first AND log_index < first + 256
        GROUP BY 1, 2
    ), counted AS (
        INSERT INTO counts SELECT tenant, hour, facet_key, records FROM block WHERE facet_key IS NOT NULL
        ON CONFLICT (tenant_id, hour, facet_key) DO UPDATE SET records = counts.records + excluded.records
    )
    SELECT min(low), max(high) INTO earliest, latest FROM block;

    UPDATE log_blocks SET earliest_onward = earliest WHERE tenant_id = tenant AND earliest_onward > earliest;
    INSERT INTO log_blocks
    SELECT tenant, first, greatest(latest, max(latest_so_far)), earliest FROM log_blocks WHERE tenant_id = tenant;
END $$;

DO $$
BEGIN
    ALTER TABLE entries ALTER body SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL; -- the server was built without lz4
END $$;

UPDATE schema_migrations SET dirty = false;
