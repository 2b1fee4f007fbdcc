openapi: 3.0.3
info:
  title: Weir
  description: What `weir run` and `weir dev` serve at WEIR_HTTP_ADDR. Where no token is set, the routes that need one are open on loopback, as localhost or by IP address.
  version: "1"
servers:
  - url: http://127.0.0.1:8080
security:
  - token: []
paths:
  /api/reports/{name}:
    get:
      operationId: getReport
      summary: A node's current rows
      description: >-
        A report's running totals or open windows, the rows of a changing node or of a source with `changes`, or an alert's firing groups.
        A changing node answers 503 until it has caught up.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - name: by
          in: query
          description: Values of key fields, as FIELD=VALUE or by.FIELD=VALUE.
          style: form
          explode: true
          schema: {type: object, additionalProperties: {type: string}}
        - name: "null"
          in: query
          description: The key fields that must be null.
          schema: {type: array, items: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
        - {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
        - {name: partial, in: query, description: "Answer 200 and not 503 when some shards are unavailable.", schema: {type: boolean, default: false}}
      responses:
        "200":
          description: A page of rows. It may be short or empty though more follow.
          headers:
            Link: {description: 'The next page, as rel="next".', schema: {type: string}}
            Weir-Unavailable: {description: "With `partial`, the shards whose rows are missing.", schema: {type: array, items: {type: integer}}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
            text/csv:
              schema: {type: string}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Problem"}
  /api/ingest/{source}:
    post:
      operationId: ingest
      summary: Produce records to a source's topic
      description: "For a source with `ingest: true`."
      parameters:
        - {name: source, in: path, required: true, schema: {type: string}}
        - {name: Content-Encoding, in: header, schema: {type: string, enum: [gzip, identity]}}
      requestBody:
        required: true
        description: Up to 8 MiB in the source's format. One record, lines, or a JSON array.
        content:
          "*/*":
            schema: {type: string, format: binary}
      responses:
        "200": {$ref: "#/components/responses/Accepted"}
        "400": {$ref: "#/components/responses/Accepted"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403": {description: The request came from a page of another site.}
        "404": {$ref: "#/components/responses/Accepted"}
        "413": {$ref: "#/components/responses/Accepted"}
        "415": {$ref: "#/components/responses/Accepted"}
        "429":
          description: The queue is full, and nothing was produced.
          headers:
            Retry-After: {description: Seconds to wait., schema: {type: integer}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Accepted"}
        "503": {$ref: "#/components/responses/Accepted"}
  /api/metrics:
    get:
      operationId: getGauges
      summary: The rows of the nodes that are sent to Prometheus, as gauges
      responses:
        "200": {description: "Prometheus's text format, for the whole job.", content: {text/plain: {schema: {type: string}}}}
        "401": {$ref: "#/components/responses/NoToken"}
  /:
    get:
      operationId: getPage
      summary: The page
      responses:
        "200": {description: The page., content: {text/html: {schema: {type: string}}}}
        "401": {description: "The same page, which then asks for the token."}
  /api/page:
    get:
      operationId: getPageStatus
      summary: The job's graph, partitions, instances, backfills, senders, alerts and rejects
      description: For the page only. It is not promised, and may change in any release.
      x-internal: true
      responses:
        "200": {$ref: "#/components/responses/ForThePage"}
        "401": {$ref: "#/components/responses/NoToken"}
    post:
      operationId: tryQuery
      summary: Run a query on the job's nodes, in `weir dev` only
      description: For the page only. It is not promised, and may change in any release.
      x-internal: true
      responses:
        "200": {$ref: "#/components/responses/ForThePage"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403": {description: The request came from a page of another site.}
        "405": {description: "This is not `weir dev`."}
  /api/page/{node}:
    get:
      operationId: getPageRows
      summary: A page of a node's current or written rows
      description: For the page only. It is not promised, and may change in any release.
      x-internal: true
      parameters:
        - {name: node, in: path, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/ForThePage"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Metrics for Prometheus
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process is alive
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether the instance does all the work that it has been given, or why not
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: WEIR_HTTP_TOKEN}
  responses:
    Text:
      description: Plain text.
      content:
        text/plain:
          schema: {type: string}
    ForThePage:
      description: An object whose shape is not promised.
      content:
        application/json:
          schema: {type: object}
    Accepted:
      description: How many records Kafka has acknowledged, and why not all.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Accepted"}
    NoToken:
      description: The token is missing or wrong.
    Problem:
      description: Why there is no answer.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}
  schemas:
    Accepted:
      type: object
      required: [accepted]
      properties:
        accepted: {type: integer}
        error: {type: string, description: Absent if the status is 200.}
    Page:
      type: object
      required: [report, fields, rows, next, unavailable]
      properties:
        report: {type: string}
        fields: {type: array, items: {type: string}, description: "The keys of each row, in order."}
        rows: {type: array, items: {type: object, additionalProperties: true}}
        next: {type: string, nullable: true, description: Null on the last page.}
        unavailable: {type: array, items: {type: integer}, description: "With `partial`, the shards whose rows are missing."}
