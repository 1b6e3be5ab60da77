openapi: 3.1.0
info:
  title: Cofferdam
  version: set by the server
  description: >-
    Sandboxed tools, agents, flows and approvals. A call that reaches the gate is answered with 200 whatever its
    outcome; any code from 400 up means that the request was not carried out. Objects may gain fields, and `reason`
    and each enum may gain values.
security: [{ bearer: [] }]
paths:
  /api/v1/tools:
    get:
      operationId: listTools
      summary: The tools that the token's role may call
      responses:
        "200":
          description: The tools, by name
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Tool" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/calls:
    post:
      operationId: call
      summary: Call a tool, in the token's own run
      description: If the outcome is `pending`, make the same call again to learn what a person has decided.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tool]
              additionalProperties: false
              properties:
                tool: { type: string }
                arguments: { type: [object, "null"] }
                dry_run: { type: boolean, description: "Return the diff, commit nothing, and send only GET and HEAD" }
      responses:
        "200": { $ref: "#/components/responses/Outcome" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/task:
    post:
      operationId: addToTask
      summary: Add a user's own words, or tool patterns, to the token's own run
      description: >-
        The words vouch for the targets that stand whole in them, so never send what a model has written. The JSON of a
        client's prompt hook is taken too, and only its `prompt` counts. A request of a plugin is refused.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - type: object
                  minProperties: 1
                  additionalProperties: false
                  properties:
                    text: { type: [string, "null"] }
                    mandate: { $ref: "#/components/schemas/Mandate" }
                - { type: object, required: [prompt], properties: { prompt: { type: string } } }
      responses:
        "200":
          description: The run
          content:
            application/json:
              schema:
                type: object
                required: [run, added]
                properties:
                  run: { type: string }
                  added: { type: boolean, description: "False with no text, and for a prompt that the user has not written" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/runs:
    get:
      operationId: listRuns
      summary: The token's runs, or for an operator all runs
      parameters:
        - { name: before, in: query, schema: { type: integer, format: int64 }, description: The `last_event` of the last run on the page before }
      responses:
        "200":
          description: Up to 50 runs, the latest first, without `result`
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Run" } } } }
        default: { $ref: "#/components/responses/Refusal" }
    post:
      operationId: startAgent
      summary: Give a task to an agent, in the token's role
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [task]
              additionalProperties: false
              properties:
                task: { type: string, minLength: 1 }
                agent: { type: [string, "null"], description: "An agent of the config, or else `default`" }
                type: { type: [string, "null"], description: A label by which `cofferdam stats` groups tasks }
                schema: { description: A JSON Schema that the answer has to fit }
                mandate: { $ref: "#/components/schemas/Mandate" }
                wait: { $ref: "#/components/schemas/Wait" }
      responses:
        "200": { $ref: "#/components/responses/Run" }
        "202": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/runs/{run}:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    get:
      operationId: getRun
      summary: One run, with its result
      responses:
        "200": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/runs/{run}/events:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    get:
      operationId: listEvents
      summary: A run's events in the ledger
      parameters:
        - { name: after, in: query, schema: { type: integer, format: int64 }, description: The `seq` of the last event on the page before }
      responses:
        "200":
          description: Up to 50 events, the oldest first
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Event" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/runs/{run}/resume:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      operationId: resumeRun
      summary: Go on with a run that has ended
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                message: { type: [string, "null"], description: A follow-up for an agent. Only the run's owner can send one }
                wait: { $ref: "#/components/schemas/Wait" }
      responses:
        "200": { $ref: "#/components/responses/Run" }
        "202": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/runs/{run}/cancel:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      operationId: cancelRun
      summary: Stop a run on whichever replica drives it, and deny its pending approvals
      responses:
        "202": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/runs/{run}/undo:
    parameters: [{ $ref: "#/components/parameters/Run" }]
    post:
      operationId: undoRun
      summary: Take back what a run changed, or a part of it. It needs an operator's token
      description: Like a call, it is answered with 200 whatever its `status`. The undo is a run of its own, which can be undone.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                paths: { type: [array, "null"], minItems: 1, items: { type: string }, description: "Only these, and all below them" }
                since: { type: [integer, "null"], description: Only the calls from this event on }
                skip_conflicts: { type: boolean, description: Restore the other paths where some cannot be restored }
                dry_run: { type: boolean, description: "Give the diff and a `preview`, and restore nothing" }
                preview: { type: [string, "null"], description: "Of a dry run. Nothing is restored unless it is just what that showed" }
      responses:
        "200":
          description: What `undo --json` prints
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Outcome" }]
                required: [skipped, kept_directories]
                properties:
                  skipped: { $ref: "#/components/schemas/Conflicts" }
                  conflicts: { $ref: "#/components/schemas/Conflicts" }
                  kept_directories: { type: array, items: { type: string }, description: Those that hold other files }
                  preview: { type: string, description: After a dry run that would restore something }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/flows:
    get:
      operationId: listFlows
      summary: The flows under [serve.flows] that the token's role may start
      responses:
        "200":
          description: The flows, by name
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [name, inputSchema]
                  properties: { name: { type: string }, inputSchema: { type: object } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/flows/{flow}/runs:
    parameters: [{ name: flow, in: path, required: true, schema: { type: string } }]
    post:
      operationId: startFlow
      summary: Start a flow, in the token's role
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                input: { type: object }
                mandate: { $ref: "#/components/schemas/Mandate" }
                wait: { $ref: "#/components/schemas/Wait" }
      responses:
        "200": { $ref: "#/components/responses/Run" }
        "202": { $ref: "#/components/responses/Run" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/approvals:
    get:
      operationId: listApprovals
      summary: The token's pending approvals, or for an operator all of them
      responses:
        "200":
          description: Up to 100, with the oldest of each token first
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Approval" } } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/approvals/{approval}:
    parameters: [{ $ref: "#/components/parameters/Approval" }]
    get:
      operationId: getApproval
      summary: One pending approval
      responses:
        "200":
          description: The approval
          content: { application/json: { schema: { $ref: "#/components/schemas/Approval" } } }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/approvals/{approval}/approve:
    parameters: [{ $ref: "#/components/parameters/Approval" }]
    post:
      operationId: approve
      summary: Approve a call and carry it out. It needs an operator's token, and not the one that asked
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: { type: [string, "null"], description: For the ledger }
                for_run: { enum: [call, tool, host, null], description: "Also approves its tool, or its `hosts`, for the rest of its run" }
      responses:
        "200": { $ref: "#/components/responses/Outcome" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/approvals/{approval}/deny:
    parameters: [{ $ref: "#/components/parameters/Approval" }]
    post:
      operationId: deny
      summary: Deny a call. It needs an operator's token
      requestBody: { $ref: "#/components/requestBodies/Why" }
      responses:
        "200": { $ref: "#/components/responses/Outcome" }
        default: { $ref: "#/components/responses/Refusal" }
  /killswitch:
    get:
      operationId: getKillSwitch
      summary: The switches that are on
      responses:
        "200": { $ref: "#/components/responses/KillSwitch" }
        default: { $ref: "#/components/responses/Refusal" }
    post:
      operationId: setKillSwitch
      summary: Switch on or off. It needs an operator's token
      description: With no agent and no scope, switching on stops every call, and switching off ends every switch.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [active]
              additionalProperties: false
              properties:
                active: { type: boolean }
                reason: { type: [string, "null"], description: Needed to switch on }
                affected_agents: { type: [array, "null"], items: { type: string }, description: "Names of agents or tokens, or `all`" }
                scopes: { type: [array, "null"], items: { type: string }, description: "`all`, `role:NAME`, `plugin:NAME`, `tool:NAME` or `agent:NAME`" }
                expires_at: { type: [string, "null"], format: date-time, description: When it goes off by itself }
      responses:
        "200": { $ref: "#/components/responses/KillSwitch" }
        default: { $ref: "#/components/responses/Refusal" }
  /healthz:
    get:
      operationId: getHealth
      summary: Whether this process can take calls
      security: []
      responses:
        "200": { $ref: "#/components/responses/Health" }
        "503": { $ref: "#/components/responses/Health" }
        default: { $ref: "#/components/responses/Refusal" }
  /metrics:
    get:
      operationId: getMetrics
      summary: This process's figures, for Prometheus
      responses:
        "200":
          description: OpenMetrics text
          content: { application/openmetrics-text: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Refusal" }
components:
  securitySchemes:
    bearer: { type: http, scheme: bearer }
  parameters:
    Run: { name: run, in: path, required: true, schema: { type: string } }
    Approval: { name: approval, in: path, required: true, schema: { type: string } }
  requestBodies:
    Why:
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            properties: { reason: { type: [string, "null"], description: For the ledger } }
  responses:
    Outcome:
      description: How the call ended, or that it waits
      content: { application/json: { schema: { $ref: "#/components/schemas/Outcome" } } }
    Run:
      description: The run. With 202 it goes on in the background
      content: { application/json: { schema: { $ref: "#/components/schemas/Run" } } }
    KillSwitch:
      description: The state of the switch
      content: { application/json: { schema: { $ref: "#/components/schemas/KillSwitch" } } }
    Health:
      description: What fails, if anything
      content:
        application/json:
          schema:
            type: object
            required: [status, failing]
            properties:
              status: { enum: [ok, error] }
              failing: { type: array, items: { type: string, examples: [config, ledger, kill_switch] } }
    Refusal:
      description: The request was not carried out. 429 and 503 come with Retry-After
      content:
        application/json:
          schema:
            type: object
            required: [status, reason, message]
            properties:
              status: { $ref: "#/components/schemas/Status" }
              reason: { type: string, description: A stable code }
              message: { type: string, description: The cause and the fix }
  schemas:
    Status: { enum: [ok, error, invalid, denied, limit, pending, conflict] }
    Wait: { type: boolean, description: Answer only when the run ends or waits for a person }
    Mandate:
      type: [array, "null"]
      items: { type: string }
      description: Patterns of the tools that the task needs. After untrusted input, any other that can change something waits
    Conflicts:
      type: array
      description: The paths that an undo cannot restore
      items: { type: object, required: [path, why], properties: { path: { type: string }, why: { type: string } } }
    Tool:
      type: object
      required: [name, description, inputSchema]
      properties: { name: { type: string }, description: { type: string }, inputSchema: { type: object } }
    Outcome:
      type: object
      description: What the command line prints with --json. An agent or a flow adds its steps, usage and cost
      required: [status, output, reason, message, run, approval, effects]
      properties:
        status: { $ref: "#/components/schemas/Status" }
        output: { description: Text or any JSON value }
        cut:
          type: object
          description: Present if the tool left part of its result out
          required: [argument, requested, message]
          properties:
            argument: { type: [string, "null"], description: "The argument that sets the limit, or null for a fixed bound" }
            requested: { type: boolean, description: Whether the call gave that argument }
            message: { type: string, description: What is left out }
        reason: { type: [string, "null"], description: A stable code for any status but ok }
        message: { type: [string, "null"] }
        run: { type: [string, "null"] }
        approval: { type: [string, "null"] }
        effects: { type: object, description: "What was read, changed, sent and refused" }
        diff: { type: string, description: What a dry run would change }
        steps: { type: integer, description: The replies of models }
        usage: { type: object, description: Their tokens }
        cost: { type: [number, "null"], description: Null if a price is not configured }
        estimated: { type: boolean, description: Whether usage and cost hold a guess }
        progress: { description: How each step of a flow stands }
    Run:
      type: object
      required: [run, kind, role, began, updated, last_event, calls, token, state]
      properties:
        run: { type: string }
        kind: { enum: [calls, agent, flow], description: "`calls` for any run that has neither an agent nor a flow" }
        role: { type: [string, "null"] }
        began: { type: string, format: date-time }
        updated: { type: string, format: date-time }
        last_event: { type: integer }
        calls: { type: integer }
        token: { type: [string, "null"], description: "Its owner, unless it came through another front door" }
        state: { enum: [running, waiting, cancelling, ended, null], description: For an agent or a flow that a token owns }
        result:
          description: Once it waits or has ended, unless it was erased
          anyOf: [{ $ref: "#/components/schemas/Outcome" }, { type: "null" }]
    Event:
      type: object
      required: [seq, time, kind, run, role, tool, status, reason, payload, hash]
      properties:
        seq: { type: integer }
        time: { type: string, format: date-time }
        kind: { type: string }
        run: { type: [string, "null"] }
        role: { type: [string, "null"] }
        tool: { type: [string, "null"] }
        status: { type: [string, "null"] }
        reason: { type: [string, "null"] }
        payload: { description: "The details, for operators only" }
        hash: { type: string }
    Approval:
      type: object
      required: [id, run, role, agent, grants, tool, arguments, hosts, question, reasons, diff, output, created, expires]
      properties:
        id: { type: string }
        run: { type: [string, "null"] }
        role: { type: [string, "null"] }
        agent: { type: [string, "null"] }
        grants: { type: array, items: { type: string } }
        tool: { type: string }
        arguments: {}
        hosts: { type: array, items: { type: string }, description: Those that it is known to send to }
        question: { type: boolean }
        reasons: { type: array, items: { type: string } }
        diff: { type: [string, "null"], description: "What approving commits, for operators only" }
        output: { description: "What approving releases, for operators only" }
        created: { type: string, format: date-time }
        expires: { type: string, format: date-time }
    KillSwitch:
      type: object
      required: [active, reason, affected_agents, expires_at, switches, confirmed]
      properties:
        active: { type: boolean, description: Whether any switch is on }
        reason: { type: [string, "null"], description: "Of the switch for all, or else of the newest" }
        affected_agents: { type: array, items: { type: string }, description: "Those that are named, unless it is on for all; `switches` has every scope" }
        expires_at: { type: [string, "null"], format: date-time, description: Of the same switch as the reason }
        confirmed: { type: boolean, description: "If false, this replica cannot read the switch and refuses every call" }
        switches:
          type: array
          items:
            type: object
            required: [scope, actor, reason, since, expires]
            properties:
              scope: { type: string }
              actor: { type: string }
              reason: { type: string }
              since: { type: string, format: date-time }
              expires: { type: [string, "null"], format: date-time }
