# cofferdam build && cofferdam run pipeline.yaml
pipeline:
  transforms:
    - type: Create
      name: Orders
      config:
        elements:
          - {item: tea, quantity: "2"}
          - {item: scones, quantity: "a dozen"}
          - {item: jam, quantity: "1"}

    - type: ParDo
      name: Parse
      input: Orders
      config:
        fn: {path: "@NAME@.wasm", name: parseOrder}
        error_handling: {output: bad}

    - type: LogForTesting
      name: Parsed
      input: Parse

    - type: LogForTesting
      name: DeadLetters
      input: Parse.bad
