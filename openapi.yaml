openapi: 3.0.3
info:
  title: certd
  version: 0.1.0
  description: |
    certd turns what an AI agent reports into signed, tamper-evident records, chains them into workflows,
    and keeps every receipt in an append-only log.

    These rules hold on every route, except that OTLP and NexArt's routes keep their own bodies and statuses:

    - A body is JSON whatever its `Content-Type` says. `Content-Encoding: gzip` and a byte-order mark are allowed.
    - An unknown member or query parameter is a 400 that names it.
    - An optional member that is `null` or `""` counts as absent, and an empty body as `{}`. In `input` and `output`,
      `""` is content, and so is `null` unless a hash or an `error` stands in for it.
    - Another tenant's thing, or one that the key may not read, is a 404.
    - A write with an id can be retried. A first write gives 201, the same id and content 200, other content 409,
      and an erased id 410.
    - A 429 or 503 has `Retry-After`. The write may have been stored, so send it again with the same id.
servers:
  - url: /
security:
  - apiKey: []
tags:
  - {name: Records, description: 'Seal, read and search single records.'}
  - {name: Workflows, description: Build a project bundle step by step.}
  - {name: Projects, description: Finished bundles of records.}
  - {name: Verifying, description: Check a file. No key is needed and nothing is stored.}
  - {name: Log, description: 'The tenant''s append-only log, and exports from it.'}
  - {name: Keys, description: API keys and their capabilities.}
  - {name: Actions, description: 'Risky actions, decided by a policy and by approvers before they are carried out.'}
  - {name: Erasure, description: 'Erasure, retention and legal holds.'}
  - {name: NexArt, description: 'The routes of NexArt''s node, so that its clients work with certd.'}
  - {name: OTLP, description: OpenTelemetry over OTLP/HTTP.}
  - {name: Service, description: Health checks and this document.}

paths:
  /v1/cers:
    post:
      tags: [Records]
      operationId: sealRecord
      summary: Seal one record
      description: |
        Seals, signs and stores an execution, a tool call or a decision, and replies once it is durable.
        A body that is already a record, bare or as `{cer}`, is verified and stored as it is; one that fails
        gets 422 with the verdict's code. Needs `seal` on the record's `appId`.
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/Prefer'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/RecordRequest'}
            examples:
              execution:
                value: {executionId: run-42, provider: openai, model: gpt-4o, input: 'Refund order 1138?', output: 'Yes.', appId: support}
              tool:
                value: {kind: tool, name: lookup_order, input: {order: 1138}, output: {total: 59.9}}
              decision:
                value: {kind: decision, decision: Approve the refund, output: approved, provider: openai, model: gpt-4o}
              hashOnly:
                value:
                  model: gpt-4o
                  inputHash: sha256:2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824
                  outputHash: sha256:486ea46224d1bb4fb680f34f7c9ad96a8f24ec88be73ea8e5a6c65260e9cb8a7
      responses:
        '201': {$ref: '#/components/responses/RecordPackage'}
        '200': {$ref: '#/components/responses/RecordPackage'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Records]
      operationId: listRecords
      summary: List records
      description: Summaries of the records that the key may read and that match every filter. Erased records are left out.
      parameters:
        - $ref: '#/components/parameters/executionId'
        - $ref: '#/components/parameters/appId'
        - $ref: '#/components/parameters/workflowId'
        - $ref: '#/components/parameters/conversationId'
        - $ref: '#/components/parameters/subject'
        - $ref: '#/components/parameters/provider'
        - $ref: '#/components/parameters/model'
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/principal'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/order'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items, nextCursor]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/RecordSummary'}}
                  nextCursor: {$ref: '#/components/schemas/NextCursor'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/cers/batch:
    post:
      tags: [Records]
      operationId: sealBatch
      summary: Seal many records
      description: |
        Each line that is not blank is a body of `POST /v1/cers`, and succeeds or fails alone. With an
        `Idempotency-Key`, the n-th such line (from 0) has the default `executionId` `<key>/<n>`.
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/x-ndjson:
            schema: {type: string}
            example: |
              {"model":"gpt-4o","input":"2+2?","output":"4"}
              {"kind":"tool","name":"add","input":[2,2],"output":4}
      responses:
        '200':
          description: A line for each record, in order. The schema is that of one line.
          content:
            application/x-ndjson:
              schema: {$ref: '#/components/schemas/BatchLine'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/cers/{hash}:
    get:
      tags: [Records]
      operationId: getRecord
      summary: Read a record
      description: The package, which verifies as it is. An erased record is a 410 whose problem holds the `erasure`.
      parameters:
        - $ref: '#/components/parameters/hash'
        - $ref: '#/components/parameters/proof'
        - $ref: '#/components/parameters/Prefer'
      responses:
        '200': {$ref: '#/components/responses/RecordPackage'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/stats:
    get:
      tags: [Records]
      operationId: getStats
      summary: Count records
      description: Counts the records that the key may read. `from` and `to` are widened to whole intervals in UTC, and empty intervals are left out.
      parameters:
        - {name: interval, in: query, description: The length of each interval., schema: {type: string, enum: [hour, day], default: day}}
        - {name: groupBy, in: query, description: Splits each interval's count., schema: {type: string, enum: [app, model]}}
        - $ref: '#/components/parameters/appId'
        - $ref: '#/components/parameters/provider'
        - $ref: '#/components/parameters/model'
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/principal'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
      responses:
        '200':
          description: The counts, oldest first.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Stats'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/workflows:
    post:
      tags: [Workflows]
      operationId: startWorkflow
      summary: Start a workflow
      description: A workflow is a project bundle under construction, and its id becomes the `projectBundleId`. Needs `seal` on its `appId`.
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema: {$ref: '#/components/schemas/WorkflowRequest'}
            example: {id: refund-1138, projectTitle: Refund of order 1138, appId: support, tags: [refund]}
      responses:
        '201': {$ref: '#/components/responses/Workflow'}
        '200': {$ref: '#/components/responses/Workflow'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Workflows]
      operationId: listWorkflows
      summary: List workflows
      description: The workflows that the key may read, without their steps.
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/order'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items, nextCursor]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/Workflow'}}
                  nextCursor: {$ref: '#/components/schemas/NextCursor'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/workflows/{id}:
    get:
      tags: [Workflows]
      operationId: getWorkflow
      summary: Read a workflow
      description: Its state, and the registry entry of each step.
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '200': {$ref: '#/components/responses/Workflow'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/workflows/{id}/steps:
    post:
      tags: [Workflows]
      operationId: appendSteps
      summary: Append a step, or several
      description: |
        An array appends all or none, and gets an array. A step that would make the bundle invalid is refused, so a
        workflow can always be finalized. A new step after that gets 409 `WORKFLOW_FINALIZED`. Needs `seal` on the
        workflow's app and on each new record's; a step by hash needs the right to read that record.
      parameters:
        - $ref: '#/components/parameters/id'
        - $ref: '#/components/parameters/IdempotencyKey'
        - $ref: '#/components/parameters/Prefer'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: '#/components/schemas/StepRequest'
                - {type: array, minItems: 1, items: {$ref: '#/components/schemas/StepRequest'}}
            examples:
              named:
                value: {stepId: check, name: Check the policy, output: {eligible: true}}
              graph:
                value:
                  - {stepId: a, kind: tool, name: lookup_order, input: 1138, output: paid}
                  - {stepId: b, kind: tool, name: lookup_customer, input: 7, output: gold, parentStepIds: []}
                  - {stepId: c, name: Decide, output: refund, parentStepIds: [a, b]}
      responses:
        '201': {$ref: '#/components/responses/Steps'}
        '200': {$ref: '#/components/responses/Steps'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/workflows/{id}/finalize:
    post:
      tags: [Workflows]
      operationId: finalizeWorkflow
      summary: Finalize a workflow
      description: |
        The first call fixes the bundle. Later ones get 200 and the same bundle, whatever they send. A workflow
        without steps gets 422. Needs `seal` on the workflow's app, and the right to read every step.
      parameters:
        - $ref: '#/components/parameters/id'
        - $ref: '#/components/parameters/Prefer'
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                completedAt: {$ref: '#/components/schemas/Time'}
                projectSummary: {type: string}
                finalOutputSummary: {type: string, description: Not covered by the project's hash.}
                tags: {type: array, items: {$ref: '#/components/schemas/Name'}, description: Replace those given at the start.}
            example: {projectSummary: Refunded in full}
      responses:
        '201': {$ref: '#/components/responses/ProjectPackage'}
        '200': {$ref: '#/components/responses/ProjectPackage'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/projects:
    post:
      tags: [Projects]
      operationId: registerProject
      summary: Register a bundle, or bundle a trace
      description: |
        Verifies a bundle that was made elsewhere, and stores it with its records, all or none. With `traceId` it
        bundles the records that came in over OTLP for that trace. Needs `seal` on every record's app.
      parameters:
        - $ref: '#/components/parameters/Prefer'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: '#/components/schemas/ProjectBundle'
                - {type: object, required: [projectBundle], properties: {projectBundle: {$ref: '#/components/schemas/ProjectBundle'}}}
                - {type: object, required: [bundle], properties: {bundle: {$ref: '#/components/schemas/ProjectBundle'}}}
                - type: object
                  additionalProperties: false
                  required: [traceId]
                  properties:
                    traceId: {type: string, description: 32 hex digits.}
                    projectTitle: {$ref: '#/components/schemas/Name'}
            example: {traceId: 4bf92f3577b34da6a3ce929d0e0e4736, projectTitle: Refund of order 1138}
      responses:
        '201': {$ref: '#/components/responses/ProjectPackage'}
        '200': {$ref: '#/components/responses/ProjectPackage'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Projects]
      operationId: listProjects
      summary: List projects
      description: Summaries of the projects that the key may read and that match every filter.
      parameters:
        - {name: appName, in: query, description: Has this `appName`., schema: {type: string}}
        - {name: tag, in: query, description: Has this tag., schema: {type: string}}
        - {name: q, in: query, description: 'Has all these whole words in its title, in any case.', schema: {type: string}}
        - {name: certificateHash, in: query, description: Contains this record., schema: {type: string}}
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/order'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items, nextCursor]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/ProjectSummary'}}
                  nextCursor: {$ref: '#/components/schemas/NextCursor'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/projects/{hash}:
    get:
      tags: [Projects]
      operationId: getProject
      summary: Read a project
      description: Needs `read` on the app of every step, unless the key started, finalized or registered the project.
      parameters:
        - $ref: '#/components/parameters/hash'
        - $ref: '#/components/parameters/proof'
        - name: format
          in: query
          description: '`bundle` gives the bare bundle as canonical JSON, and cannot go with `proof`.'
          schema: {type: string, enum: [package, bundle], default: package}
        - $ref: '#/components/parameters/Prefer'
      responses:
        '200':
          description: The package, or the bare bundle.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: '#/components/schemas/ProjectPackage'
                  - $ref: '#/components/schemas/ProjectBundle'
        default: {$ref: '#/components/responses/Problem'}

  /verify:
    get:
      tags: [Verifying]
      operationId: getVerifyPage
      summary: Open the page that verifies a file
      security: []
      responses:
        '200':
          description: The page.
          content:
            text/html:
              schema: {type: string}
        default:
          description: A page that says what went wrong.
          content:
            text/html:
              schema: {type: string}
    post:
      tags: [Verifying]
      operationId: verify
      summary: Verify a file
      description: |
        Takes a record, a project bundle or a package of one, in UTF-8 or in UTF-16 with a byte-order mark.
        It also takes an evidence pack or a JSON Lines export, which gets a `PackVerdict`.
        Readable JSON gets 200 and a verdict, whether it passes or not. Anything else gets 400, which says
        nothing about tampering.
      security: []
      parameters:
        - {name: require, in: query, description: The lowest assurance that passes., schema: {type: string, enum: [integrity, signed, logged, witnessed], default: integrity}}
        - {name: tenant, in: query, description: The tenant that must have signed., schema: {type: string}}
        - {name: format, in: query, description: Gives the verdict in the shape of the AIEF draft., schema: {type: string, enum: [aief]}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {description: The file.}
          multipart/form-data:
            schema:
              type: object
              required: [file]
              properties:
                file: {type: string, format: binary}
      responses:
        '200':
          description: The verdict.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: '#/components/schemas/Verdict'
                  - $ref: '#/components/schemas/AIEFVerdict'
                  - $ref: '#/components/schemas/PackVerdict'
        default: {$ref: '#/components/responses/Problem'}
  /.well-known/nexart-node.json:
    get:
      tags: [Verifying]
      operationId: getKeyDocument
      summary: Get the node's public keys
      description: Save this to verify offline. A key stays published after it is rotated out or revoked.
      security: []
      responses:
        '200':
          description: The key document.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/KeyDocument'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/log:
    get:
      tags: [Log]
      operationId: getLog
      summary: Describe the tenant's log
      description: Needs `audit`.
      responses:
        '200':
          description: The log's name, key and size.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Log'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/log/{tenant}/checkpoint:
    get:
      tags: [Log]
      operationId: getCheckpoint
      summary: Get the newest checkpoint
      description: Needs `audit`.
      parameters:
        - $ref: '#/components/parameters/tenant'
      responses:
        '200':
          description: A signed C2SP `tlog-checkpoint`.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}
  /v1/log/{tenant}/tile/{path}:
    get:
      tags: [Log]
      operationId: getTile
      summary: Get a tile or an entry bundle
      description: As in C2SP `tlog-tiles`. Each entry is a canonical receipt. Needs `audit`.
      parameters:
        - $ref: '#/components/parameters/tenant'
        - {name: path, in: path, required: true, description: 'The rest of the path, whose slashes need no escaping.', schema: {type: string}, example: entries/000.p/5}
      responses:
        '200':
          description: The tile.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: '#/components/responses/Problem'}
  /v1/export:
    get:
      tags: [Log]
      operationId: exportEvidence
      summary: Export evidence
      description: |
        Streams the records that match the filters, or the entries from `fromIndex` up to `toIndex`. A pack by dates
        alone takes the whole range of the log that covers them, so that it is complete. If the export fails part
        of the way, the connection is broken. Needs `audit`.
      parameters:
        - {name: format, in: query, description: '`zip` is an evidence pack, which `certd verify` checks offline.', schema: {type: string, enum: [zip, jsonl, csv], default: zip}}
        - {name: proof, in: query, description: 'With `format=jsonl`, `false` leaves out the proofs.', schema: {type: boolean, default: true}}
        - {name: fromIndex, in: query, description: The first position. It cannot go with filters or dates., schema: {type: integer, minimum: 0}}
        - {name: toIndex, in: query, description: The position after the last. It cannot go with filters or dates., schema: {type: integer, minimum: 0}}
        - $ref: '#/components/parameters/executionId'
        - $ref: '#/components/parameters/appId'
        - $ref: '#/components/parameters/workflowId'
        - $ref: '#/components/parameters/conversationId'
        - $ref: '#/components/parameters/subject'
        - $ref: '#/components/parameters/provider'
        - $ref: '#/components/parameters/model'
        - $ref: '#/components/parameters/kind'
        - $ref: '#/components/parameters/principal'
        - $ref: '#/components/parameters/from'
        - $ref: '#/components/parameters/to'
      responses:
        '200':
          description: The export, as an attachment. For `jsonl`, the schema is that of one line.
          content:
            application/zip:
              schema: {type: string, format: binary}
            application/x-ndjson:
              schema: {$ref: '#/components/schemas/ExportLine'}
            text/csv:
              schema: {type: string}
        default: {$ref: '#/components/responses/Problem'}

  /v1/keys:
    post:
      tags: [Keys]
      operationId: createKey
      summary: Make an API key
      description: |
        A key with `admin` makes any key. One with `delegate` makes keys that can do no more, and live no longer,
        than itself. A name is never reused in its tenant: 409 `NAME_TAKEN`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/KeyRequest'}
            examples:
              role:
                value: {name: support-agent, role: agent}
              capabilities:
                value: {name: billing-dashboard, capabilities: ['read:billing-*'], expiresAt: '2030-01-01T00:00:00Z'}
      responses:
        '201':
          description: The key, with its secret. The secret is not stored and never shown again.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Key'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Keys]
      operationId: listKeys
      summary: List API keys
      description: With `admin`, all of the tenant's keys; with `delegate`, those that descend from the caller's. Revoked ones are included.
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/order'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items, nextCursor]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/Key'}}
                  nextCursor: {$ref: '#/components/schemas/NextCursor'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/keys/{id}:
    delete:
      tags: [Keys]
      operationId: revokeKey
      summary: Revoke an API key
      description: Revokes the key and all that were delegated from it. Other replicas follow within 2 seconds.
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '204': {description: 'Revoked, now or earlier.'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/policy:
    put:
      tags: [Actions]
      operationId: setPolicy
      summary: Replace the policy
      description: |
        The first rule whose condition holds decides a proposal. Where none does, or one cannot be evaluated, it needs
        one approval. A change is logged. Needs `admin`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/PolicyRequest'}
            example: {rules: [{name: small refunds, when: action.amount <= 100, effect: allow, risk: low}]}
      responses:
        '200':
          description: The policy as saved.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Policy'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Actions]
      operationId: getPolicy
      summary: Read the policy
      description: Needs `admin`.
      responses:
        '200':
          description: The policy.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Policy'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/actions:
    post:
      tags: [Actions]
      operationId: proposeAction
      summary: Propose an action
      description: The policy approves it, denies it or leaves it pending. Needs `action.propose` on `<targetSystem>/<actionType>`.
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ActionRequest'}
            example: {idempotencyKey: refund-1138, targetSystem: billing, actionType: refund, title: Refund order 1138, amount: 590, proposedAfterState: {status: refunded}}
      responses:
        '201': {$ref: '#/components/responses/Action'}
        '200': {$ref: '#/components/responses/Action'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Actions]
      operationId: listActions
      summary: List actions
      description: Those that the key proposed, may read or may approve, without their descriptions, states and stages.
      parameters:
        - {name: state, in: query, description: Is in this state., schema: {$ref: '#/components/schemas/ActionState'}}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/order'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items, nextCursor]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/Action'}}
                  nextCursor: {$ref: '#/components/schemas/NextCursor'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/actions/{id}:
    get:
      tags: [Actions]
      operationId: getAction
      summary: Read an action
      description: For a key that proposed it, may read its app or may approve it.
      parameters:
        - $ref: '#/components/parameters/id'
        - {name: wait, in: query, description: 'Holds the reply until the state changes, for up to 60s.', schema: {type: string}, example: 30s}
      responses:
        '200': {$ref: '#/components/responses/Action'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/actions/{id}/approvals:
    post:
      tags: [Actions]
      operationId: voteOnAction
      summary: Approve or reject an action
      description: |
        Needs `action.approve` on the action's scope. A key counts as its root, which has one vote, and none on its own
        proposal. An action that is not pending gets 409 `WRONG_STATE`.
      parameters:
        - $ref: '#/components/parameters/id'
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [approved]
              properties:
                approved: {type: boolean}
                comment: {type: string}
                proposalHash: {type: string, description: 'If given, the vote counts only for the proposal with this hash.'}
            example: {approved: true, comment: Checked with the customer}
      responses:
        '201': {$ref: '#/components/responses/Action'}
        '200': {$ref: '#/components/responses/Action'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/actions/{id}/start:
    post:
      tags: [Actions]
      operationId: startAction
      summary: Claim the one attempt at an approved action
      description: Only the proposer's key can. The same `attemptId` can be sent again; another gets 409 `WRONG_STATE`.
      parameters:
        - $ref: '#/components/parameters/id'
        - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                attemptId: {type: string, description: Required without an `Idempotency-Key`.}
            example: {attemptId: attempt-1}
      responses:
        '201': {$ref: '#/components/responses/Action'}
        '200': {$ref: '#/components/responses/Action'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/actions/{id}/outcome:
    post:
      tags: [Actions]
      operationId: reportOutcome
      summary: Report what came of a started action
      description: |
        Only the proposer's key can. `observedState` is compared with `proposedAfterState`, and the action ends with
        the `projectHash` of its audit packet.
      parameters:
        - $ref: '#/components/parameters/id'
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                observedState: {type: object, additionalProperties: true}
                error: {description: 'Any JSON value, in place of `observedState`.'}
            example: {observedState: {status: refunded}}
      responses:
        '201': {$ref: '#/components/responses/Action'}
        '200': {$ref: '#/components/responses/Action'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/erasures:
    post:
      tags: [Erasure]
      operationId: erase
      summary: Erase records
      description: |
        Removes their content for good, and logs that in signed events. Hashes, receipts and log positions stay. What
        is on hold is left, and listed. Needs `erase`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ErasureRequest'}
            example: {reason: Request of the data subject, subject: customer-7, dryRun: true}
      responses:
        '201':
          description: Something was erased.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Erasure'}
        '200':
          description: A dry run, or nothing was left to erase.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Erasure'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/retention:
    put:
      tags: [Erasure]
      operationId: setRetention
      summary: Replace the retention rules
      description: Rules that would erase anything at once get 409 `CONFIRMATION_REQUIRED` unless `confirm` is set. Needs `admin`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                days: {$ref: '#/components/schemas/Days'}
                byApp: {type: object, additionalProperties: {$ref: '#/components/schemas/Days'}}
                confirm: {type: boolean}
            example: {days: 365, byApp: {support: 183}}
      responses:
        '200':
          description: The rules as saved.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Retention'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Erasure]
      operationId: getRetention
      summary: Read the retention rules
      description: Needs `admin`.
      responses:
        '200':
          description: The rules.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Retention'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/holds:
    post:
      tags: [Erasure]
      operationId: placeHold
      summary: Place a legal hold
      description: What it selects, now or later, is kept from erasure and from expiry. Needs `admin`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/HoldRequest'}
            example: {reason: Dispute 2027-14, subject: customer-7}
      responses:
        '201':
          description: The hold.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Hold'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      tags: [Erasure]
      operationId: listHolds
      summary: List the holds in force
      description: Needs `admin`.
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/order'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: One page.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [items, nextCursor]
                properties:
                  items: {type: array, items: {$ref: '#/components/schemas/Hold'}}
                  nextCursor: {$ref: '#/components/schemas/NextCursor'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/holds/{id}:
    delete:
      tags: [Erasure]
      operationId: releaseHold
      summary: Release a legal hold
      description: The release is logged. Needs `admin`.
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '204': {description: The hold is released.}
        default: {$ref: '#/components/responses/Problem'}

  /api/attest:
    post:
      tags: [NexArt]
      operationId: nexartAttest
      summary: Attest a ready-made record
      description: Verifies, signs and stores it. One that fails gets 400 `INVALID_BUNDLE`. Needs `seal` on its app.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Record'}
      responses:
        '200': {$ref: '#/components/responses/NexArtAttestation'}
        default: {$ref: '#/components/responses/NexArtError'}
  /api/stamp:
    post:
      tags: [NexArt]
      operationId: nexartStamp
      summary: Attest a ready-made record
      description: Another name for `/api/attest`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Record'}
      responses:
        '200': {$ref: '#/components/responses/NexArtAttestation'}
        default: {$ref: '#/components/responses/NexArtError'}
  /v1/cer/ai/certify:
    post:
      tags: [NexArt]
      operationId: nexartCertify
      summary: Seal, sign and store an execution
      description: The reply also holds the record. Needs `seal` on its app.
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NexArtExecution'}
            example: {provider: openai, model: gpt-4o, input: 'Refund order 1138?', output: 'Yes.'}
      responses:
        '200': {$ref: '#/components/responses/NexArtAttestation'}
        default: {$ref: '#/components/responses/NexArtError'}
  /v1/cer/ai/create:
    post:
      tags: [NexArt]
      operationId: nexartCreate
      summary: Seal an execution without signing or storing it
      description: Needs `seal` on its app.
      parameters:
        - $ref: '#/components/parameters/IdempotencyKey'
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NexArtExecution'}
      responses:
        '200':
          description: The record.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/NexArtCreated'}
        default: {$ref: '#/components/responses/NexArtError'}
  /v1/cer/verify:
    post:
      tags: [NexArt]
      operationId: nexartVerifyRecord
      summary: Verify a record
      description: |
        `POST /verify` says more, and takes a whole package.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NexArtVerifyRequest'}
      responses:
        '200':
          description: The verdict.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/NexArtVerdict'}
        default: {$ref: '#/components/responses/NexArtError'}
  /v1/cer/public:
    get:
      tags: [NexArt]
      operationId: nexartLookUp
      summary: Find a record by its hash or id
      description: Give one of the two. Despite its name it needs a key that may read the record.
      parameters:
        - {name: certificate_hash, in: query, description: The record's hash., schema: {type: string}}
        - {name: execution_id, in: query, description: The record's id., schema: {type: string}}
      responses:
        '200': {$ref: '#/components/responses/RecordPackage'}
        default: {$ref: '#/components/responses/NexArtError'}
  /v1/project-bundle/register:
    post:
      tags: [NexArt]
      operationId: nexartRegisterProject
      summary: Register a project bundle
      description: Verifies, signs and stores it with its records. Needs `seal` on every record's app.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ProjectBundle'}
      responses:
        '200':
          description: The receipt.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/NexArtRegistration'}
        default: {$ref: '#/components/responses/NexArtError'}
  /v1/project-bundle/verify:
    post:
      tags: [NexArt]
      operationId: nexartVerifyProject
      summary: Verify a project bundle
      description: |
        `POST /verify` also takes a whole package.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NexArtVerifyRequest'}
      responses:
        '200':
          description: The verdict.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Verdict'}
        default: {$ref: '#/components/responses/NexArtError'}

  /otlp/v1/traces:
    post:
      tags: [OTLP]
      operationId: exportTraces
      summary: Seal OpenTelemetry spans
      description: Seals a record for each span that is about a model, a tool or an agent. The reply has the request's encoding. Needs `seal`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: An OTLP `ExportTraceServiceRequest`.
              additionalProperties: true
          application/x-protobuf:
            schema: {type: string, format: binary}
      responses:
        '200': {$ref: '#/components/responses/OTLPExported'}
        default: {$ref: '#/components/responses/OTLPStatus'}
  /otlp/v1/logs:
    post:
      tags: [OTLP]
      operationId: exportLogs
      summary: Seal OpenTelemetry events
      description: Seals a record for each event that is about a model, a tool or an agent. The reply has the request's encoding. Needs `seal`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: An OTLP `ExportLogsServiceRequest`.
              additionalProperties: true
          application/x-protobuf:
            schema: {type: string, format: binary}
      responses:
        '200': {$ref: '#/components/responses/OTLPExported'}
        default: {$ref: '#/components/responses/OTLPStatus'}

  /healthz:
    get:
      tags: [Service]
      operationId: getHealth
      summary: Check that the process is alive
      security: []
      responses:
        '200': {$ref: '#/components/responses/Healthy'}
        default: {$ref: '#/components/responses/Problem'}
  /readyz:
    get:
      tags: [Service]
      operationId: getReadiness
      summary: Check that the replica can take writes
      description: A 503 while the database is unreachable or the replica is stopping.
      security: []
      responses:
        '200': {$ref: '#/components/responses/Healthy'}
        default: {$ref: '#/components/responses/Problem'}
  /openapi.yaml:
    get:
      tags: [Service]
      operationId: getOpenAPI
      summary: Get this document
      security: []
      responses:
        '200':
          description: This document.
          content:
            application/yaml:
              schema: {type: object, additionalProperties: true}
        default: {$ref: '#/components/responses/Problem'}

components:
  securitySchemes:
    apiKey:
      type: http
      scheme: bearer
      description: 'An API key, as `Authorization: Bearer <key>`.'

  parameters:
    IdempotencyKey: {name: Idempotency-Key, in: header, description: 'Stands in for a missing id, so that the write can be retried.', schema: {$ref: '#/components/schemas/Name'}}
    Prefer: {name: Prefer, in: header, description: '`return=minimal` leaves the artifact out of the reply.', schema: {type: string}, example: return=minimal}
    hash: {name: hash, in: path, required: true, description: The hash. Its `sha256:` prefix may be left out., schema: {type: string}}
    id: {name: id, in: path, required: true, description: 'The id, percent-encoded.', schema: {type: string}}
    tenant: {name: tenant, in: path, required: true, description: The name of the key's own tenant., schema: {type: string}, example: default}
    proof: {name: proof, in: query, description: Adds the proof that the receipt is in the log., schema: {type: boolean, default: false}}
    limit: {name: limit, in: query, description: The most items on a page., schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
    order: {name: order, in: query, description: 'By position. With `asc` there is always a `nextCursor`, by which to follow new entries.', schema: {type: string, enum: [desc, asc], default: desc}}
    cursor: {name: cursor, in: query, description: The `nextCursor` of the page before., schema: {type: string}}
    from: {name: from, in: query, description: Attested at this time or later., schema: {$ref: '#/components/schemas/Time'}}
    to: {name: to, in: query, description: Attested before this time., schema: {$ref: '#/components/schemas/Time'}}
    executionId: {name: executionId, in: query, description: Has this id., schema: {type: string}}
    appId: {name: appId, in: query, description: Belongs to this app., schema: {type: string}}
    workflowId: {name: workflowId, in: query, description: Was sealed with this `workflowId`., schema: {type: string}}
    conversationId: {name: conversationId, in: query, description: Belongs to this conversation., schema: {type: string}}
    subject: {name: subject, in: query, description: Is about this subject., schema: {type: string}}
    provider: {name: provider, in: query, description: Has this provider., schema: {type: string}}
    model: {name: model, in: query, description: 'Has this model, or is a call of this tool.', schema: {type: string}}
    kind: {name: kind, in: query, description: Is of this kind., schema: {$ref: '#/components/schemas/Kind'}}
    principal: {name: principal, in: query, description: Was sealed by the key of this name., schema: {type: string}}

  responses:
    Problem:
      description: An RFC 9457 problem.
      headers:
        Retry-After: {description: 'Seconds to wait, on a 429 or 503.', schema: {type: integer}}
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
    Healthy:
      description: All is well.
      content:
        application/json:
          schema: {type: object, additionalProperties: false, required: [status], properties: {status: {type: string, enum: [ok]}}}
    RecordPackage:
      description: The record and its receipt. 201 if this request stored it.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/RecordPackage'}
    ProjectPackage:
      description: The bundle and its receipt. 201 if this request stored it.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/ProjectPackage'}
    Workflow:
      description: The workflow. 201 if this request started it.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Workflow'}
    Steps:
      description: The step's package with `stepId` and `sequence`, or an array of them. 201 if any step is new.
      content:
        application/json:
          schema:
            oneOf:
              - $ref: '#/components/schemas/RecordPackage'
              - {type: array, items: {$ref: '#/components/schemas/RecordPackage'}}
    Action:
      description: The action. 201 if this request moved it on.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/Action'}
    NexArtAttestation:
      description: The receipt, under NexArt's names too, and a verification envelope.
      headers:
        X-Certificate-Hash: {description: The record's hash., schema: {type: string}}
      content:
        application/json:
          schema: {$ref: '#/components/schemas/NexArtAttestation'}
    NexArtError:
      description: An error in NexArt's shape. Every fault in a body is a 400.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [error, message, details, requestId]
            properties:
              error: {type: string, example: INVALID_BUNDLE}
              message: {type: string}
              details: {type: array, items: {type: string}}
              requestId: {type: string}
    OTLPExported:
      description: All was stored or passed over, except what `partialSuccess` counts.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            properties:
              partialSuccess:
                type: object
                additionalProperties: false
                required: [errorMessage]
                properties:
                  rejectedSpans: {type: string}
                  rejectedLogRecords: {type: string}
                  errorMessage: {type: string}
        application/x-protobuf:
          schema: {type: string, format: binary}
    OTLPStatus:
      description: A `google.rpc.Status`. Exporters retry a 429 or 503.
      content:
        application/json:
          schema: {type: object, additionalProperties: false, required: [code, message], properties: {code: {type: integer}, message: {type: string}}}
        application/x-protobuf:
          schema: {type: string, format: binary}

  schemas:
    Hash:
      type: string
      pattern: '^sha256:[0-9a-f]{64}$'
      example: sha256:2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824
    Time:
      type: string
      description: An RFC 3339 time with its zone. A caller's is sealed as typed; certd's own are UTC with milliseconds.
      example: '2027-01-02T10:00:00.000Z'
    Name:
      type: string
      description: An id or a searchable name, of at most 512 bytes by default, without control characters or lone surrogates.
    Content:
      description: Any JSON value. An integer that a double cannot hold is sealed as a string of its digits.
      nullable: true
    Kind:
      type: string
      description: '`action` and `event` are recorded by certd itself. A ready-made record is an `execution`.'
      enum: [execution, tool, decision, step, action, event]
    NextCursor:
      type: string
      nullable: true
      description: The `cursor` of the next page, or null at the end.

    Problem:
      type: object
      additionalProperties: false
      required: [type, title, status, code, detail, requestId, errors]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        code: {type: string, description: What a program should branch on.}
        detail: {type: string}
        requestId: {type: string, description: 'Also in the header `X-Request-Id`, and in the server''s log.'}
        errors:
          type: array
          description: Up to 20 faults.
          items:
            type: object
            additionalProperties: false
            required: [pointer, detail]
            properties:
              pointer: {type: string, description: 'A JSON Pointer into the body, or `/` and the name of a query parameter.'}
              detail: {type: string}
        erasure: {$ref: '#/components/schemas/RecordPackage'}
      example:
        type: about:blank
        title: Unprocessable Entity
        status: 422
        code: VALIDATION_ERROR
        detail: '/model: is required'
        requestId: 9f2c4e01b7a3d586
        errors: [{pointer: /model, detail: is required}]

    RecordRequest:
      anyOf:
        - $ref: '#/components/schemas/ExecutionRequest'
        - $ref: '#/components/schemas/ToolRequest'
        - $ref: '#/components/schemas/DecisionRequest'
        - $ref: '#/components/schemas/WrappedRecord'
        - $ref: '#/components/schemas/Record'
    RecordOptions:
      type: object
      description: What every kind of record takes.
      properties:
        executionId: {type: string, description: Unique in the tenant. The default is the `Idempotency-Key` or else a new UUID.}
        timestamp: {$ref: '#/components/schemas/Time'}
        createdAt: {$ref: '#/components/schemas/Time'}
        appId: {$ref: '#/components/schemas/Name'}
        workflowId: {$ref: '#/components/schemas/Name'}
        conversationId: {$ref: '#/components/schemas/Name'}
        subject: {type: string, description: 'Whom the record is about, by which it can be found and erased.'}
        signals: {type: array, items: {$ref: '#/components/schemas/SignalRequest'}}
        meta: {type: object, additionalProperties: true, description: 'Stored, but not hashed, and ignored when a retry is compared.'}
        protocolVersion:
          type: string
          enum: [1.2.0, 1.3.0, 1.3.1]
          description: The default is 1.2.0. With 1.3.1, an execution or a tool call stores salted commitments in place of its content.
    ExecutionRequest:
      description: A call of a model. It needs `input` or `inputHash`, and `output` or `outputHash`.
      allOf:
        - $ref: '#/components/schemas/RecordOptions'
        - type: object
          required: [model]
          properties:
            kind: {type: string, enum: [execution], description: Must be stated in a workflow's step.}
            provider: {$ref: '#/components/schemas/Name'}
            model: {$ref: '#/components/schemas/Name'}
            modelVersion: {type: string}
            prompt: {type: string}
            input: {$ref: '#/components/schemas/Content'}
            inputHash: {$ref: '#/components/schemas/Hash'}
            output: {$ref: '#/components/schemas/Content'}
            outputHash: {$ref: '#/components/schemas/Hash'}
            parameters: {$ref: '#/components/schemas/Parameters'}
            toolCalls: {type: array, items: {$ref: '#/components/schemas/ToolCall'}}
    ToolRequest:
      description: A call of a tool. It needs `output` or `error`.
      allOf:
        - $ref: '#/components/schemas/RecordOptions'
        - type: object
          required: [kind, name, input]
          properties:
            kind: {type: string, enum: [tool]}
            name: {$ref: '#/components/schemas/Name'}
            provider: {type: string, description: The default is `tool`.}
            input: {$ref: '#/components/schemas/Content'}
            output: {$ref: '#/components/schemas/Content'}
            error: {$ref: '#/components/schemas/Content'}
            source: {type: string, description: Goes into `meta`.}
            tags: {type: array, items: {type: string}, description: Go into `meta`.}
    DecisionRequest:
      description: A decision, which is sealed as both the prompt and the input.
      allOf:
        - $ref: '#/components/schemas/RecordOptions'
        - type: object
          required: [kind, decision, output, provider, model]
          properties:
            kind: {type: string, enum: [decision]}
            decision: {type: string}
            output: {$ref: '#/components/schemas/Content'}
            provider: {$ref: '#/components/schemas/Name'}
            model: {$ref: '#/components/schemas/Name'}
            modelVersion: {type: string}
            parameters: {$ref: '#/components/schemas/Parameters'}
    NamedStepRequest:
      description: The simplest step. An output that is not a string is sealed as its canonical JSON text.
      allOf:
        - $ref: '#/components/schemas/RecordOptions'
        - type: object
          required: [name, output]
          properties:
            kind: {type: string, enum: [step]}
            name: {type: string}
            output: {$ref: '#/components/schemas/Content'}
    WrappedRecord:
      type: object
      required: [cer]
      properties:
        cer: {$ref: '#/components/schemas/Record'}
    StepRequest:
      allOf:
        - type: object
          properties:
            stepId: {type: string, description: 'Also the retry id. The default is the `executionId`, else the `Idempotency-Key`, else a new UUID.'}
            stepLabel: {type: string, description: 'The default is the name, else the model.'}
            stepSummary: {type: string}
            stepType: {type: string}
            parentStepIds:
              type: array
              items: {type: string}
              description: Earlier steps. The default is the step before, or none for a ready-made or stored record. `[]` starts a branch.
        - anyOf:
            - $ref: '#/components/schemas/NamedStepRequest'
            - $ref: '#/components/schemas/ExecutionRequest'
            - $ref: '#/components/schemas/ToolRequest'
            - $ref: '#/components/schemas/DecisionRequest'
            - $ref: '#/components/schemas/WrappedRecord'
            - {type: object, description: A stored record., required: [certificateHash], properties: {certificateHash: {$ref: '#/components/schemas/Hash'}}}
    Parameters:
      type: object
      description: '`temperature` and `maxTokens` default to 0, and the other two to null. Further members are sealed as they are.'
      additionalProperties: true
      properties:
        temperature: {type: number}
        maxTokens: {type: number}
        topP: {type: number, nullable: true}
        seed: {type: number, nullable: true}
    ToolCall:
      type: object
      required: [toolId]
      properties:
        toolId: {type: string}
        at: {$ref: '#/components/schemas/Time'}
        inputHash: {$ref: '#/components/schemas/Hash'}
        outputHash: {$ref: '#/components/schemas/Hash'}
    SignalRequest:
      type: object
      description: Something that happened around an execution, such as an approval or a guardrail.
      additionalProperties: false
      required: [type, source]
      properties:
        type: {type: string}
        source: {type: string}
        step: {type: integer, description: Signals are sorted by it. The default is the position in the list.}
        timestamp: {$ref: '#/components/schemas/Time'}
        actor: {type: string, description: The default is `unknown`.}
        status: {type: string, description: The default is `ok`.}
        payload: {type: object, additionalProperties: true}

    Record:
      type: object
      description: A Certified Execution Record. One that was made elsewhere may have further members.
      additionalProperties: true
      required: [bundleType, version, createdAt, certificateHash, snapshot]
      properties:
        bundleType: {type: string, enum: [cer.ai.execution.v1]}
        version: {type: string}
        createdAt: {type: string}
        certificateHash: {$ref: '#/components/schemas/Hash'}
        snapshot: {$ref: '#/components/schemas/Snapshot'}
        context:
          type: object
          additionalProperties: true
          properties:
            signals: {type: array, items: {type: object, additionalProperties: true}}
        meta: {type: object, additionalProperties: true, nullable: true, description: Not covered by the hash.}
    Snapshot:
      type: object
      description: What happened. It is hashed whole. A hash-only record lacks `input` or `output`.
      additionalProperties: true
      required: [type, protocolVersion, executionSurface, executionId, timestamp, provider, model, inputHash, outputHash]
      properties:
        type: {type: string, enum: [ai.execution.v1]}
        protocolVersion: {type: string}
        executionSurface: {type: string, enum: [ai]}
        executionId: {type: string}
        timestamp: {type: string}
        provider: {type: string}
        model: {type: string}
        modelVersion: {type: string, nullable: true}
        prompt: {type: string}
        input: {$ref: '#/components/schemas/Content'}
        inputHash: {$ref: '#/components/schemas/Hash'}
        output: {$ref: '#/components/schemas/Content'}
        outputHash: {$ref: '#/components/schemas/Hash'}
        parameters: {$ref: '#/components/schemas/Parameters'}
        sdkVersion: {type: string, nullable: true}
        appId: {type: string, nullable: true}
        workflowId: {type: string, nullable: true}
        conversationId: {type: string, nullable: true}
        subject: {type: string}
        stepIndex: {type: integer, nullable: true}
        prevStepHash: {type: string, nullable: true}
        toolCalls: {type: array, items: {$ref: '#/components/schemas/ToolCall'}}
        capture:
          type: object
          description: JSON Pointers to where certd filled in or retyped a value.
          properties:
            defaulted: {type: array, items: {type: string}}
            stringified: {type: array, items: {type: string}}
    Receipt:
      type: object
      description: Who had which artifact sealed, and when. It has `certificateHash` and `kind`, or `projectHash`.
      additionalProperties: false
      required: [receiptVersion, attestationId, attestedAt, attestorKeyId, nodeId, nodeRuntimeHash, protocolVersion, timestampType, tenant, principal]
      properties:
        receiptVersion: {type: string, enum: [attestation.receipt.v1]}
        attestationId: {type: string}
        attestedAt: {$ref: '#/components/schemas/Time'}
        attestorKeyId: {type: string}
        nodeId: {type: string}
        nodeRuntimeHash: {$ref: '#/components/schemas/Hash'}
        protocolVersion: {type: string}
        timestampType: {type: string, enum: [node-issued]}
        tenant: {type: string}
        principal: {type: string, description: The name of the API key.}
        event: {type: string, description: Only on what certd records of its own accord. No caller can set it.}
        kind: {$ref: '#/components/schemas/Kind'}
        certificateHash: {$ref: '#/components/schemas/Hash'}
        projectHash: {$ref: '#/components/schemas/Hash'}
    Signature:
      type: string
      description: Ed25519 over the receipt's canonical JSON, in unpadded base64url.
    Proof:
      type: string
      description: A C2SP `tlog-proof` of the receipt.
    ProofTimestamp:
      type: string
      description: An RFC 3161 time stamp of the proof's checkpoint, in base64.
    ContextSummary:
      type: object
      additionalProperties: false
      required: [count, types, stepRange]
      properties:
        count: {type: integer}
        types: {type: object, additionalProperties: {type: integer}}
        stepRange: {type: object, nullable: true, additionalProperties: false, required: [min, max], properties: {min: {type: integer}, max: {type: integer}}}
    ContextInfo:
      type: object
      description: Derived from the record's signals, if it has any.
      additionalProperties: false
      required: [contextHash, contextSummary]
      properties:
        contextHash: {$ref: '#/components/schemas/Hash'}
        contextSummary: {$ref: '#/components/schemas/ContextSummary'}
    Openings:
      type: object
      description: The salts of a confidential record's commitments. They are not stored; keep them to disclose the content later.
      additionalProperties: false
      required: [input, output]
      properties:
        input: {type: object, additionalProperties: false, required: [salt], properties: {salt: {type: string}}}
        output: {type: object, additionalProperties: false, required: [salt], properties: {salt: {type: string}}}
    RecordPackage:
      type: object
      description: 'A record with what vouches for it. Saved to a file, it verifies as it is. `Prefer: return=minimal` leaves out `cer`.'
      additionalProperties: false
      required: [certificateHash, logIndex, receipt, signature]
      properties:
        cer: {$ref: '#/components/schemas/Record'}
        certificateHash: {$ref: '#/components/schemas/Hash'}
        logIndex: {type: integer}
        receipt: {$ref: '#/components/schemas/Receipt'}
        signature: {$ref: '#/components/schemas/Signature'}
        contextInfo: {$ref: '#/components/schemas/ContextInfo'}
        openings: {$ref: '#/components/schemas/Openings'}
        proof: {$ref: '#/components/schemas/Proof'}
        proofTimestamp: {$ref: '#/components/schemas/ProofTimestamp'}
        stepId: {type: string, description: In the reply to an append.}
        sequence: {type: integer, description: 'In the reply to an append, from 0.'}
    BatchLine:
      oneOf:
        - type: object
          additionalProperties: false
          required: [status, certificateHash, logIndex, receipt, signature]
          properties:
            status: {type: integer, enum: [200, 201]}
            certificateHash: {$ref: '#/components/schemas/Hash'}
            logIndex: {type: integer}
            receipt: {$ref: '#/components/schemas/Receipt'}
            signature: {$ref: '#/components/schemas/Signature'}
            contextInfo: {$ref: '#/components/schemas/ContextInfo'}
            openings: {$ref: '#/components/schemas/Openings'}
        - $ref: '#/components/schemas/Problem'
    RecordSummary:
      type: object
      additionalProperties: false
      required: [certificateHash, logIndex, attestedAt, executionId, kind, provider, model, principal]
      properties:
        certificateHash: {$ref: '#/components/schemas/Hash'}
        logIndex: {type: integer}
        attestedAt: {$ref: '#/components/schemas/Time'}
        executionId: {type: string}
        kind: {$ref: '#/components/schemas/Kind'}
        provider: {type: string}
        model: {type: string}
        principal: {type: string}
        appId: {type: string}
        workflowId: {type: string}
        conversationId: {type: string}
        subject: {type: string}
    Stats:
      type: object
      additionalProperties: false
      required: [interval, total, items]
      properties:
        interval: {type: string, enum: [hour, day]}
        total: {type: integer}
        items:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [start, count]
            properties:
              start: {$ref: '#/components/schemas/Time'}
              appId: {type: string, description: With `groupBy=app`. Empty for records without one.}
              model: {type: string, description: With `groupBy=model`.}
              count: {type: integer}
      example: {interval: day, total: 12, items: [{start: '2027-01-02T00:00:00.000Z', appId: support, count: 12}]}

    WorkflowRequest:
      type: object
      additionalProperties: false
      properties:
        id: {type: string, description: The default is the `Idempotency-Key` or else a new UUID.}
        projectTitle: {type: string, description: The default is `Workflow`.}
        projectGoal: {type: string}
        projectSummary: {type: string}
        finalOutputSummary: {type: string}
        appName: {$ref: '#/components/schemas/Name'}
        frameworkName: {type: string}
        tags: {type: array, items: {$ref: '#/components/schemas/Name'}}
        startedAt: {$ref: '#/components/schemas/Time'}
        enableSignals: {type: boolean, description: Adds a `workflow.chain` signal to each step after the first.}
        appId: {type: string, description: 'Decides who may read and append, and is the default for each step.'}
        subject: {type: string, description: The default for each step.}
        provider: {type: string, description: For steps of kind `step`. The default is `agent-kit`.}
        model: {type: string, description: For steps of kind `step`. The default is `workflow-step`.}
    Workflow:
      type: object
      additionalProperties: false
      required: [id, state, projectTitle, startedAt, enableSignals, provider, model, principal, stepCount, contextSummary]
      properties:
        id: {type: string}
        state: {type: string, enum: [open, finalized]}
        projectTitle: {type: string}
        projectGoal: {type: string}
        projectSummary: {type: string}
        finalOutputSummary: {type: string}
        appName: {type: string}
        frameworkName: {type: string}
        tags: {type: array, items: {type: string}}
        startedAt: {$ref: '#/components/schemas/Time'}
        enableSignals: {type: boolean}
        appId: {type: string}
        subject: {type: string}
        provider: {type: string}
        model: {type: string}
        principal: {type: string, description: The key that started it.}
        stepCount: {type: integer}
        contextSummary: {$ref: '#/components/schemas/ContextSummary'}
        projectHash: {$ref: '#/components/schemas/Hash'}
        steps: {type: array, items: {$ref: '#/components/schemas/RegistryEntry'}, description: When one workflow is read.}
    RegistryEntry:
      type: object
      description: One step of a project. It is hashed whole.
      additionalProperties: true
      required: [stepId, sequence, executionId, certificateHash]
      properties:
        stepId: {type: string}
        sequence: {type: integer}
        stepLabel: {type: string}
        stepType: {type: string}
        stepSummary: {type: string}
        parentStepIds: {type: array, items: {type: string}}
        executionId: {type: string}
        certificateHash: {$ref: '#/components/schemas/Hash'}
        recordedAt: {type: string}
        modelIdentity:
          type: object
          properties:
            provider: {type: string}
            model: {type: string}
            modelVersion: {type: string}
    ProjectBundle:
      type: object
      description: Records bound together by one hash. One that was made elsewhere may have further members.
      additionalProperties: true
      required: [bundleType, version, protocolVersion, projectBundleId, projectTitle, startedAt, completedAt, totalSteps, stepRegistry, embeddedBundles, integrity]
      properties:
        bundleType: {type: string, enum: [cer.project.bundle.v1]}
        version: {type: string}
        protocolVersion: {type: string}
        projectBundleId: {type: string}
        projectTitle: {type: string}
        projectGoal: {type: string}
        projectSummary: {type: string}
        finalOutputSummary: {type: string, description: Not covered by the hash.}
        appName: {type: string}
        frameworkName: {type: string}
        tags: {type: array, items: {type: string}}
        startedAt: {type: string}
        completedAt: {type: string}
        totalSteps: {type: integer}
        stepRegistry: {type: array, items: {$ref: '#/components/schemas/RegistryEntry'}}
        embeddedBundles: {type: object, additionalProperties: {$ref: '#/components/schemas/Record'}, description: 'By `stepId`, less those that were erased.'}
        integrity:
          type: object
          required: [algorithm, projectHash]
          properties:
            algorithm: {type: string, enum: [sha256-canonical-json]}
            projectHash: {$ref: '#/components/schemas/Hash'}
    ProjectPackage:
      type: object
      description: 'A bundle with what vouches for it. Saved to a file, it verifies as it is. `Prefer: return=minimal` leaves out `projectBundle`.'
      additionalProperties: false
      required: [projectHash, logIndex, receipt, signature]
      properties:
        projectBundle: {$ref: '#/components/schemas/ProjectBundle'}
        projectHash: {$ref: '#/components/schemas/Hash'}
        logIndex: {type: integer}
        receipt: {$ref: '#/components/schemas/Receipt'}
        signature: {$ref: '#/components/schemas/Signature'}
        proof: {$ref: '#/components/schemas/Proof'}
        proofTimestamp: {$ref: '#/components/schemas/ProofTimestamp'}
        erasures: {type: array, items: {$ref: '#/components/schemas/RecordPackage'}, description: Account for the steps whose records are gone.}
    ProjectSummary:
      type: object
      additionalProperties: false
      required: [projectHash, logIndex, attestedAt, projectBundleId, projectTitle, tags, totalSteps]
      properties:
        projectHash: {$ref: '#/components/schemas/Hash'}
        logIndex: {type: integer}
        attestedAt: {$ref: '#/components/schemas/Time'}
        projectBundleId: {type: string}
        projectTitle: {type: string}
        appName: {type: string}
        tags: {type: array, items: {type: string}}
        totalSteps: {type: integer}

    Outcome:
      type: string
      description: '`SKIPPED` means that there was nothing to check.'
      enum: [PASS, FAIL, SKIPPED]
    Verdict:
      type: object
      additionalProperties: false
      required: [ok, status, code, assurance, summary, errors, reasonCodes, findings, unprotected, checks, verifiedAt, verifier]
      properties:
        ok: {type: boolean}
        status: {type: string, enum: [VERIFIED, FAILED]}
        code: {type: string, description: '`OK`, or the code of the decisive finding.'}
        assurance:
          type: string
          description: How much a pass means. With `integrity` the hashes agree, but anyone could have made the file.
          enum: [none, integrity, signed, logged, witnessed]
        summary: {type: string}
        errors: {type: array, items: {type: string}}
        reasonCodes: {type: array, items: {type: string}}
        findings:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [code, pointer, message, expected, observed]
            properties:
              code: {type: string}
              pointer: {type: string}
              message: {type: string}
              expected: {type: string}
              observed: {type: string}
        unprotected: {type: array, items: {type: string}, description: JSON Pointers to what no passed check covers.}
        contentMode: {type: string, enum: [full, hash-only, confidential]}
        disclosed: {type: array, items: {type: string}, description: The confidential fields whose value was shown and matches.}
        checks:
          type: object
          additionalProperties: false
          required: [bundleIntegrity, nodeSignature, receiptConsistency, verificationEnvelope, logInclusion]
          properties:
            bundleIntegrity: {$ref: '#/components/schemas/Outcome'}
            nodeSignature: {$ref: '#/components/schemas/Outcome'}
            receiptConsistency: {$ref: '#/components/schemas/Outcome'}
            verificationEnvelope: {$ref: '#/components/schemas/Outcome'}
            logInclusion: {$ref: '#/components/schemas/Outcome'}
        signer:
          type: object
          description: Who asked for the receipt, and when. Any caller can have anything sealed.
          additionalProperties: false
          required: [nodeId]
          properties:
            nodeId: {type: string}
            tenant: {type: string}
            principal: {type: string}
            attestedAt: {type: string}
            event: {type: string}
        log:
          type: object
          description: Where the proof places the receipt.
          additionalProperties: false
          required: [origin, index, size]
          properties:
            origin: {type: string}
            index: {type: integer}
            size: {type: integer}
            witnesses: {type: array, items: {type: string}}
        timestampedAt: {$ref: '#/components/schemas/Time'}
        bundleType: {type: string}
        certificateHash: {type: string}
        projectHash: {type: string}
        steps:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [stepId, stepLabel, sequence, ok, detailed]
            properties:
              stepId: {type: string}
              stepLabel: {type: string}
              sequence: {type: integer}
              ok: {type: boolean}
              erased: {type: boolean}
              erasedAt: {type: string}
              detailed: {nullable: true, allOf: [{$ref: '#/components/schemas/Verdict'}], description: 'The verdict on the record alone, or null without one.'}
        envelope:
          type: object
          description: Sums up a project apart from its receipt.
          additionalProperties: false
          required: [ok, code, errors, projectHashValid, structuralValid, totalSteps, passedSteps, failedSteps]
          properties:
            ok: {type: boolean}
            code: {type: string}
            errors: {type: array, items: {type: string}}
            projectHashValid: {type: boolean}
            structuralValid: {type: boolean}
            totalSteps: {type: integer}
            passedSteps: {type: integer}
            failedSteps: {type: integer}
        verifiedAt: {$ref: '#/components/schemas/Time'}
        verifier: {type: string}
    PackVerdict:
      type: object
      additionalProperties: false
      required: [ok, status, code, assurance, summary, complete, findings, faults, counts, erasures, verifiedAt, verifier]
      properties:
        ok: {type: boolean}
        status: {type: string, enum: [VERIFIED, FAILED]}
        code: {type: string}
        assurance: {type: string, enum: [none, integrity, signed, logged, witnessed]}
        summary: {type: string}
        complete: {type: boolean, description: Whether the pack proves that nothing in its range of the log is missing.}
        findings:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [code, pointer, message, expected, observed]
            properties:
              code: {type: string}
              pointer: {type: string}
              message: {type: string}
              expected: {type: string}
              observed: {type: string}
              logIndex: {type: integer}
        faults: {type: integer, description: How many there are. `findings` may have only the first.}
        counts:
          type: object
          additionalProperties: false
          required: [entries, records, projects, events, erased, unprotected]
          properties:
            entries: {type: integer}
            records: {type: integer}
            projects: {type: integer}
            events: {type: integer}
            erased: {type: integer}
            unprotected: {type: integer}
        erasures:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [logIndex, at, reason, entries, first, last]
            properties:
              logIndex: {type: integer}
              at: {type: string}
              reason: {type: string}
              entries: {type: integer}
              first: {type: integer}
              last: {type: integer}
        origin: {type: string}
        size: {type: integer}
        scope:
          type: object
          additionalProperties: false
          required: [fromIndex, toIndex]
          properties:
            fromIndex: {type: integer}
            toIndex: {type: integer}
            from: {type: string}
            to: {type: string}
            filters: {type: object, additionalProperties: {type: string}}
        exportedAt: {type: string}
        exportedBy: {type: string}
        verifiedAt: {type: string}
        verifier: {type: string}
    AIEFVerdict:
      type: object
      additionalProperties: false
      required: [result, reason, checks]
      properties:
        result: {type: string, enum: [PASS, FAIL]}
        reason: {type: string, nullable: true, example: integrityProofMismatch}
        checks:
          type: object
          additionalProperties: false
          required: [schemaSupported, integrityValid, protectedSetValid, chainValid]
          properties:
            schemaSupported: {type: boolean}
            integrityValid: {type: boolean}
            protectedSetValid: {type: boolean}
            chainValid: {type: boolean}
    KeyDocument:
      type: object
      additionalProperties: false
      required: [nodeId, activeKid, logKey, keys]
      properties:
        nodeId: {type: string}
        activeKid: {type: string}
        logKey: {type: string, description: 'The public key that signs checkpoints, in base64url.'}
        keys:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [kid, alg, algorithm, use, status, revoked, publicKey, publicKeyJwk, publicKeySpkiB64, createdAt, notBefore, validFrom, validTo]
            properties:
              kid: {type: string}
              alg: {type: string, enum: [Ed25519]}
              algorithm: {type: string, enum: [Ed25519]}
              use: {type: string, enum: [sig]}
              status: {type: string, enum: [active, deprecated, revoked]}
              revoked: {type: boolean}
              revokedAt: {$ref: '#/components/schemas/Time'}
              publicKey: {type: string, description: 'The raw key, in base64url.'}
              publicKeyJwk: {type: object, additionalProperties: false, required: [crv, kty, x], properties: {crv: {type: string}, kty: {type: string}, x: {type: string}}}
              publicKeySpkiB64: {type: string}
              createdAt: {$ref: '#/components/schemas/Time'}
              notBefore: {$ref: '#/components/schemas/Time'}
              validFrom: {$ref: '#/components/schemas/Time'}
              validTo: {type: string, nullable: true}

    Log:
      type: object
      additionalProperties: false
      required: [origin, verifierKey, size]
      properties:
        origin: {type: string, example: certd.example.com/default}
        verifierKey: {type: string, description: The key of the checkpoints in the form of C2SP `signed-note`.}
        size: {type: integer}
        anchor:
          type: object
          description: The newest checkpoint that a witness cosigned or an authority stamped.
          additionalProperties: false
          required: [size, at, cosigned, stamped]
          properties:
            size: {type: integer}
            at: {$ref: '#/components/schemas/Time'}
            cosigned: {type: boolean}
            stamped: {type: boolean}

    KeyRequest:
      type: object
      description: Give `role` or `capabilities`.
      additionalProperties: false
      required: [name]
      properties:
        name: {type: string, description: The `principal` on the key's receipts.}
        role: {type: string, enum: [admin, agent, approver, auditor, viewer]}
        capabilities: {type: array, maxItems: 100, items: {$ref: '#/components/schemas/Capability'}}
        expiresAt: {$ref: '#/components/schemas/Time'}
    Capability:
      type: string
      description: |
        `<verb>:<scope>`, where a scope is exact or ends in `*`. `seal` and `read` are scoped by `appId`,
        `action.propose` and `action.approve` by `<targetSystem>/<actionType>`, and `audit`, `delegate`, `erase`
        and `admin` only by `*`.
      example: seal:support-*
    Key:
      type: object
      additionalProperties: false
      required: [id, name, capabilities, root, madeBy, createdAt]
      properties:
        id: {type: string}
        name: {type: string}
        key: {type: string, description: 'The secret, only in the reply that makes the key.'}
        capabilities: {type: array, items: {$ref: '#/components/schemas/Capability'}}
        root: {type: string, description: 'The key that an admin made and from which this one descends, or its own name.'}
        madeBy: {type: string}
        createdAt: {$ref: '#/components/schemas/Time'}
        expiresAt: {$ref: '#/components/schemas/Time'}
        revokedAt: {$ref: '#/components/schemas/Time'}

    ExportLine:
      type: object
      description: The package of one entry. An erased one has `erasedBy` in place of its artifact, and a damaged one only `fault`.
      additionalProperties: false
      required: [logIndex]
      properties:
        logIndex: {type: integer}
        cer: {$ref: '#/components/schemas/Record'}
        certificateHash: {$ref: '#/components/schemas/Hash'}
        projectBundle: {$ref: '#/components/schemas/ProjectBundle'}
        projectHash: {$ref: '#/components/schemas/Hash'}
        receipt: {$ref: '#/components/schemas/Receipt'}
        signature: {$ref: '#/components/schemas/Signature'}
        contextInfo: {$ref: '#/components/schemas/ContextInfo'}
        proof: {$ref: '#/components/schemas/Proof'}
        proofTimestamp: {$ref: '#/components/schemas/ProofTimestamp'}
        erasures: {type: array, items: {$ref: '#/components/schemas/RecordPackage'}}
        erasedBy: {type: integer, description: The position of the erasure. The first line that names it carries it as `erasure`.}
        erasure: {$ref: '#/components/schemas/RecordPackage'}
        fault: {type: string}
        exportEnd: {type: integer, description: 'The number of lines, on the last one only. A file without it is cut short.'}

    Rule:
      type: object
      additionalProperties: false
      required: [name, when, effect]
      properties:
        name: {type: string}
        when: {type: string, description: 'A CEL condition on `action`, which is the proposal, and on `principal.name` and `principal.root`.'}
        effect: {$ref: '#/components/schemas/Effect'}
        risk: {type: string, description: 'Free text, which is recorded with the decision.'}
        approvals: {type: integer, minimum: 1, maximum: 20, description: Only with the effect `approve`. The default is 1.}
    Effect:
      type: string
      description: '`approve` asks for approvals.'
      enum: [allow, approve, deny]
    PolicyRequest:
      type: object
      additionalProperties: false
      required: [rules]
      properties:
        rules: {type: array, maxItems: 200, items: {$ref: '#/components/schemas/Rule'}}
        policyHash: {type: string, description: 'Ignored, so that a policy that was read can be sent back.'}
    Policy:
      type: object
      additionalProperties: false
      required: [policyHash, rules]
      properties:
        policyHash: {$ref: '#/components/schemas/Hash'}
        rules: {type: array, items: {$ref: '#/components/schemas/Rule'}}
    ActionRequest:
      type: object
      additionalProperties: false
      required: [targetSystem, actionType, title]
      properties:
        idempotencyKey: {type: string, description: The retry id. Required without an `Idempotency-Key`.}
        targetSystem: {type: string, description: Without a slash.}
        actionType: {$ref: '#/components/schemas/Name'}
        title: {$ref: '#/components/schemas/Name'}
        description: {type: string}
        appId: {$ref: '#/components/schemas/Name'}
        subject: {$ref: '#/components/schemas/Name'}
        businessObjectType: {$ref: '#/components/schemas/Name'}
        businessObjectId: {$ref: '#/components/schemas/Name'}
        amount: {type: number}
        currency: {$ref: '#/components/schemas/Name'}
        beforeState: {type: object, additionalProperties: true}
        proposedAfterState: {type: object, additionalProperties: true, description: What the outcome is compared with.}
        expiresAt: {type: string, description: 'An RFC 3339 time, at most 90 days ahead. The default is 7 days.'}
        compensates: {type: string, description: The id of an action that this one undoes.}
        signals: {type: array, items: {$ref: '#/components/schemas/SignalRequest'}}
    ActionState:
      type: string
      description: The first three are open, and the others are ends.
      enum: [pending, approved, started, denied, rejected, expired, verified, mismatched, completed, failed, unreported]
    Action:
      type: object
      description: A governed action. What comes from an erased stage is left out.
      additionalProperties: false
      required: [id, state, title, proposer, proposedAt, expiresAt, proposalHash, approvalsRequired, approvals]
      properties:
        id: {type: string}
        state: {$ref: '#/components/schemas/ActionState'}
        title: {type: string}
        proposer: {type: string}
        proposedAt: {$ref: '#/components/schemas/Time'}
        expiresAt: {$ref: '#/components/schemas/Time'}
        proposalHash: {$ref: '#/components/schemas/Hash'}
        idempotencyKey: {type: string}
        targetSystem: {type: string}
        actionType: {type: string}
        description: {type: string}
        appId: {type: string}
        subject: {type: string}
        businessObjectType: {type: string}
        businessObjectId: {type: string}
        amount: {type: number}
        currency: {type: string}
        compensates: {type: string}
        beforeState: {type: object, additionalProperties: true}
        proposedAfterState: {type: object, additionalProperties: true}
        effect: {$ref: '#/components/schemas/Effect'}
        rule: {type: string, nullable: true}
        risk: {type: string, nullable: true}
        reason: {type: string}
        policyHash: {$ref: '#/components/schemas/Hash'}
        approvalsRequired: {type: integer}
        approvals:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [principal, at]
            properties:
              principal: {type: string}
              at: {$ref: '#/components/schemas/Time'}
              approved: {type: boolean}
              comment: {type: string}
        attemptId: {type: string}
        observedState: {type: object, additionalProperties: true}
        error: {$ref: '#/components/schemas/Content'}
        differences:
          type: array
          description: Up to 100 places where the observed state is not the proposed one.
          items:
            type: object
            additionalProperties: false
            required: [pointer]
            properties:
              pointer: {type: string}
              expected: {$ref: '#/components/schemas/Content'}
              observed: {$ref: '#/components/schemas/Content'}
        projectHash: {$ref: '#/components/schemas/Hash'}
        stages:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [event, state, principal, at, certificateHash]
            properties:
              event: {type: string, example: action.approval}
              state: {$ref: '#/components/schemas/ActionState'}
              principal: {type: string}
              at: {$ref: '#/components/schemas/Time'}
              certificateHash: {$ref: '#/components/schemas/Hash'}
              erased: {type: boolean}

    Hashes:
      type: array
      items: {$ref: '#/components/schemas/Hash'}
    ErasureRequest:
      type: object
      description: Give exactly one of `hashes`, `subject` and `workflowId`.
      additionalProperties: false
      required: [reason]
      properties:
        reason: {type: string, description: 'Up to 2,000 bytes. It stays in the log, so name no person in it.'}
        hashes: {$ref: '#/components/schemas/Hashes'}
        subject: {$ref: '#/components/schemas/Name'}
        workflowId: {$ref: '#/components/schemas/Name'}
        dryRun: {type: boolean, description: Only says what would be erased.}
    Erasure:
      type: object
      additionalProperties: false
      required: [dryRun, erased, workflows, held, events]
      properties:
        dryRun: {type: boolean}
        erased: {type: array, items: {$ref: '#/components/schemas/Hash'}, description: Records and projects.}
        workflows: {type: integer, description: How many workflows lost their own text.}
        held: {type: array, items: {$ref: '#/components/schemas/Hash'}, description: Left for a legal hold or an open action.}
        events: {type: array, items: {$ref: '#/components/schemas/Hash'}, description: The records that say what was erased.}
        kept: {type: array, items: {$ref: '#/components/schemas/Hash'}, description: Left because they are certd's own events.}
        damaged: {type: array, items: {$ref: '#/components/schemas/Hash'}, description: Left because they are not as certd stored them.}
        alreadyErased: {$ref: '#/components/schemas/Hashes'}
        unknown: {$ref: '#/components/schemas/Hashes'}
    Days:
      type: number
      nullable: true
      description: How long records are kept, or null for ever.
      maximum: 36500
    Retention:
      type: object
      additionalProperties: false
      required: [days, byApp]
      properties:
        days: {$ref: '#/components/schemas/Days'}
        byApp: {type: object, additionalProperties: {$ref: '#/components/schemas/Days'}}
        wouldErase: {type: integer, description: 'In the reply to a change, how many records are already past these rules.'}
    HoldRequest:
      type: object
      description: Give exactly one of `hashes`, `subject`, `workflowId` and `appId`.
      additionalProperties: false
      required: [reason]
      properties:
        reason: {type: string}
        hashes: {$ref: '#/components/schemas/Hashes'}
        subject: {$ref: '#/components/schemas/Name'}
        workflowId: {$ref: '#/components/schemas/Name'}
        appId: {$ref: '#/components/schemas/Name'}
    Hold:
      type: object
      additionalProperties: false
      required: [id, reason, principal, createdAt, logIndex]
      properties:
        id: {type: string}
        reason: {type: string}
        principal: {type: string}
        createdAt: {$ref: '#/components/schemas/Time'}
        logIndex: {type: integer, description: The position of the event that placed it.}
        hashes: {$ref: '#/components/schemas/Hashes'}
        subject: {type: string}
        matchesNow: {type: boolean, description: 'Only when it is placed. False if no record or workflow has what it names yet, or a hash is unknown.'}
        subjectDigest: {type: string, description: 'Stands in for `subject` once the holds were rebuilt from the log, which has only this.'}
        workflowId: {type: string}
        appId: {type: string}

    NexArtExecution:
      allOf:
        - $ref: '#/components/schemas/ExecutionRequest'
        - type: object
          properties:
            metadata: {type: object, additionalProperties: true, description: Another name for `meta`.}
            context:
              type: object
              description: Another place for `signals`.
              properties:
                signals: {type: array, items: {$ref: '#/components/schemas/SignalRequest'}}
    NexArtVerifyRequest:
      type: object
      additionalProperties: false
      required: [bundle]
      properties:
        bundle: {type: object, additionalProperties: true}
    NexArtCreated:
      type: object
      additionalProperties: false
      required: [ok, certificateHash, cer]
      properties:
        ok: {type: boolean}
        certificateHash: {$ref: '#/components/schemas/Hash'}
        cer: {$ref: '#/components/schemas/Record'}
        openings: {$ref: '#/components/schemas/Openings'}
    NexArtAttestation:
      type: object
      description: The last four members come only from `/v1/cer/ai/certify`.
      additionalProperties: false
      required: [ok, certificateHash, logIndex, receipt, signature, attestationId, attestorKeyId, kid, nodeRuntimeHash, protocolVersion,
        bundleType, issuedAt, attestation, timestamp, verificationEnvelope, verificationEnvelopeSignature, verificationUrl]
      properties:
        ok: {type: boolean}
        certificateHash: {$ref: '#/components/schemas/Hash'}
        logIndex: {type: integer}
        receipt: {$ref: '#/components/schemas/Receipt'}
        signature: {$ref: '#/components/schemas/Signature'}
        contextInfo: {$ref: '#/components/schemas/ContextInfo'}
        openings: {$ref: '#/components/schemas/Openings'}
        attestationId: {type: string}
        attestorKeyId: {type: string}
        kid: {type: string}
        nodeRuntimeHash: {$ref: '#/components/schemas/Hash'}
        protocolVersion: {type: string}
        bundleType: {type: string}
        issuedAt: {$ref: '#/components/schemas/Time'}
        attestation:
          type: object
          additionalProperties: false
          required: [attestationId, attestedAt, certificateHash, nodeRuntimeHash, protocolVersion, bundleType, checks, requestId, verified]
          properties:
            attestationId: {type: string}
            attestedAt: {$ref: '#/components/schemas/Time'}
            certificateHash: {$ref: '#/components/schemas/Hash'}
            nodeRuntimeHash: {$ref: '#/components/schemas/Hash'}
            protocolVersion: {type: string}
            bundleType: {type: string}
            checks: {type: array, items: {type: string}}
            requestId: {type: string}
            verified: {type: boolean}
        timestamp:
          type: object
          additionalProperties: false
          required: [provider, status, type]
          properties:
            provider: {type: string}
            status: {type: string}
            type: {type: string}
        verificationEnvelope:
          type: object
          description: Describes a second signature, over the attestation and the record's hashed members.
          additionalProperties: false
          required: [algorithm, attestation, canonicalization, envelopeType, kid, scope, signedFields, specVersion]
          properties:
            algorithm: {type: string}
            attestation: {type: object, additionalProperties: {type: string}}
            canonicalization: {type: string}
            envelopeType: {type: string}
            kid: {type: string}
            scope: {type: string}
            signedFields: {type: object, additionalProperties: {type: array, items: {type: string}}}
            specVersion: {type: string}
        verificationEnvelopeSignature: {type: string}
        verificationUrl: {type: string, description: The record's page in the console.}
        cer: {$ref: '#/components/schemas/Record'}
        createdAt: {type: string}
        signatureB64Url: {$ref: '#/components/schemas/Signature'}
        requestId: {type: string}
    NexArtRegistration:
      type: object
      additionalProperties: false
      required: [ok, projectHash, registrationId, registeredAt, nodeReceipt, receipt]
      properties:
        ok: {type: boolean}
        projectHash: {$ref: '#/components/schemas/Hash'}
        registrationId: {type: string}
        registeredAt: {$ref: '#/components/schemas/Time'}
        nodeReceipt: {type: object, additionalProperties: {type: string}, description: 'The receipt with its `signature` inside. Put it in the bundle under this name.'}
        receipt:
          type: object
          additionalProperties: false
          required: [alg, kid, sig]
          properties:
            alg: {type: string}
            kid: {type: string}
            sig: {$ref: '#/components/schemas/Signature'}
    NexArtCheck:
      type: string
      enum: [pass, fail, skipped]
    NexArtVerdict:
      type: object
      additionalProperties: false
      required: [status, reasonCode, checks, computedCertificateHash, classification]
      properties:
        status: {type: string, enum: [verified, failed]}
        reasonCode: {type: string}
        checks:
          type: object
          additionalProperties: false
          required: [structure, certificateHash, inputHash, outputHash, signature]
          properties:
            structure: {$ref: '#/components/schemas/NexArtCheck'}
            certificateHash: {$ref: '#/components/schemas/NexArtCheck'}
            inputHash: {$ref: '#/components/schemas/NexArtCheck'}
            outputHash: {$ref: '#/components/schemas/NexArtCheck'}
            signature: {$ref: '#/components/schemas/NexArtCheck'}
        computedCertificateHash: {type: string, nullable: true}
        classification: {type: string, enum: [VERIFIED, FAILED]}
