# Converts orders to euros, with a table of rates as a side input.
#
#   cofferdam run examples/enrich/pipeline.yaml
#   cofferdam test examples/enrich/pipeline.yaml
#
# rates.csv has no rate for CHF, so that order becomes a dead letter.
{% set out = out | default("out") %}
pipeline:
  transforms:
    - type: ReadFromCsv
      name: Orders
      config: {path: orders.csv}

    - type: ReadFromCsv
      name: Rates
      config: {path: rates.csv}

    # The function takes `rates` as a dict. Of a side input's two fields, the first is the key.
    - type: Map
      name: Convert
      input: Orders
      config:
        fn: {path: ../dist/udfs.wasm, name: to_euros}
        side_inputs: {rates: Rates}
        error_handling: {output: bad}

    - type: WriteToCsv
      name: Euros
      input: Convert
      config: {path: "{{ out }}/euros.csv"}

    # Takes the order and the reason from each dead letter.
    - type: Select
      name: Explain
      input: Convert.bad
      config:
        fields: {order: element.order, reason: msg}

    - type: WriteToCsv
      name: Unconverted
      input: Explain
      config: {path: "{{ out }}/unconverted.csv"}

# A test runs only what its expectations need. With both readers mocked, these touch no data file.
tests:
  - name: an order is converted at its currency's rate
    mock_outputs:
      - name: Orders
        elements: [{order: a, currency: USD, amount: 10}, {order: b, currency: GBP, amount: 10}]
      - name: Rates
        elements: [{currency: USD, rate: 0.5}, {currency: GBP, rate: 2}]
    expected_inputs:
      - name: Euros
        elements: [{order: a, euros: 5}, {order: b, euros: 20}]

  - name: an order with no rate is set aside
    mock_inputs:
      - name: Convert
        elements: [{order: a, currency: JPY, amount: 10}]
    mock_outputs:
      - name: Rates
        elements: [{currency: USD, rate: 0.5}]
    expected_outputs:
      - name: Convert
        elements: []
      - name: Explain
        elements: [{order: a, reason: there is no rate for JPY}]
