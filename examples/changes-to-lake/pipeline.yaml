# Keeps the history of a PostgreSQL table in Iceberg: first its rows, and then each change, exactly once.
#
#   psql shop -f examples/changes-to-lake/shop.sql
#   PGPASSWORD=… CRM_TOKEN=… cofferdam run examples/changes-to-lake/pipeline.yaml --checkpoint-dir state
#
# Card numbers never reach the lake. A row whose function or lookup fails goes to a table of its own.
{% set database = database | default("jdbc:postgresql://localhost/shop") %}
{% set crm = crm | default("http://localhost:8080") %}
{% set catalog = {"type": "hadoop", "warehouse": lake | default("lake")} %}
pipeline:
  transforms:
    - type: ReadFromPostgresCDC
      name: Changes
      config:
        url: "{{ database }}"
        username: {{ user | default("etl") }}
        password: {secret: PGPASSWORD}
        table: orders
        slot: orders_to_lake

    # The function runs in the sandbox, with no network and no credentials.
    - type: MapToFields
      name: Mask
      input: Changes
      config:
        language: javascript
        append: true
        drop: [card]
        fields:
          last_four:
            output_type: string
            callable: |
              (order) => {
                const digits = order.card.replace(/[ -]/g, "");
                if (!/^\d{12,19}$/.test(digits)) throw new Error("it is not a card number");
                return digits.slice(-4);
              }
        error_handling: {output: bad}

    - type: CallHttp
      name: Lookup
      input: Mask
      config:
        url: "{{ crm }}/customers/{customer}"
        token: {secret: CRM_TOKEN}
        into: profile
        schema: {tier: string}
        cache: 5m
        error_handling: {output: bad}

    - type: WriteToIceberg
      name: History
      input: Lookup
      config:
        table: shop.order_history
        partition_fields: ["day(placed)"]
        catalog_properties: {{ catalog | tojson }}

    - type: Select
      name: Explain
      input: [Mask.bad, Lookup.bad]
      config:
        fields: {id: element.id, transform: transform, reason: msg}

    - type: WriteToIceberg
      name: Problems
      input: Explain
      config:
        table: shop.order_problems
        schema: {id: int64, transform: string, reason: string}
        catalog_properties: {{ catalog | tojson }}
