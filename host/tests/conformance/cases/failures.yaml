# One bad row costs one dead letter, and its neighbours come through.

act: &act
  schema: {id: int64, act: string}
  transforms:
    - type: Map
      name: Fn
      input: Rows
      config:
        fn: {path: sdk.wasm, name: act}
        limits: {timeout: 500ms}
        error_handling: {output: bad}

cases:
  - name: an error has its message, its class, and the user's file and line
    <<: *act
    rows: [{id: 1, act: error}, {id: 2, act: ok}, {id: 3, act: ok}, {id: 4, act: error}]
    outputs: {Fn: [{id: 2}, {id: 3}]}
    dead:
      - {element: {id: 1, act: error}, kind: error, class: BadRow, msg: bad row 1}
      - {element: {id: 4, act: error}, kind: error, class: BadRow, msg: bad row 4}
    place: {text: bad row, frozen-c: "kinds.c:12", frozen-rust: "kinds.rs:24"}

  - name: a crash
    <<: *act
    rows: [{id: 1, act: ok}, {id: 2, act: crash}, {id: 3, act: ok}, {id: 4, act: error}, {id: 5, act: crash}]
    outputs: {Fn: [{id: 1}, {id: 3}]}
    dead:
      - {element: {id: 2, act: crash}, kind: trap}
      - {element: {id: 4, act: error}, kind: error}
      - {element: {id: 5, act: crash}, kind: trap}

  - name: a spin
    <<: *act
    rows: [{id: 1, act: ok}, {id: 2, act: spin}, {id: 3, act: ok}]
    outputs: {Fn: [{id: 1}, {id: 3}]}
    dead: [{element: {id: 2, act: spin}, kind: timeout}]

  - name: a memory leak
    <<: *act
    transforms:
      - type: Map
        name: Fn
        input: Rows
        config:
          fn: {path: sdk.wasm, name: act}
          limits: {memory: 128MiB}
          error_handling: {output: bad}
    rows: [{id: 1, act: ok}, {id: 2, act: leak}, {id: 3, act: ok}]
    outputs: {Fn: [{id: 1}, {id: 3}]}
    dead: [{element: {id: 2, act: leak}, kind: memory}]

  - name: a null where the function takes none
    <<: *act
    rows: [{id: 1, act: ok}, {id: 2, act: null}]
    outputs: {Fn: [{id: 1}]}
    dead: [{element: {id: 2, act: null}, kind: invalid}]
