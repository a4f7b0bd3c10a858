# TPC-H's query 3, without SQL: the ten most valuable orders of one market segment that had not shipped by a date.
pipeline:
  transforms:
    - type: chain
      name: Customers
      transforms:
        - {type: ReadFromParquet, config: {path: "{{ data }}/customer.parquet"}}
        - {type: Filter, config: {keep: "c_mktsegment == 'BUILDING'"}}

    - type: chain
      name: Orders
      transforms:
        - {type: ReadFromParquet, config: {path: "{{ data }}/orders.parquet"}}
        - {type: Filter, config: {keep: "o_orderdate < '1995-03-15'"}}

    - type: chain
      name: Items
      transforms:
        - {type: ReadFromParquet, config: {path: "{{ data }}/lineitem.parquet"}}
        - {type: Filter, config: {keep: "l_shipdate > '1995-03-15'"}}

    - type: Join
      input: {customers: Customers, orders: Orders, items: Items}
      config:
        equalities:
          - {customers: c_custkey, orders: o_custkey}
          - {orders: o_orderkey, items: l_orderkey}

    - type: chain
      input: Join
      transforms:
        - type: Combine
          config:
            group_by: [l_orderkey, o_orderdate, o_shippriority]
            combine:
              revenue: {value: l_extendedprice * (1 - l_discount), fn: sum}
        - {type: Top, config: {n: 10, by: [revenue, {field: o_orderdate, descending: false}]}}
        - {type: Select, config: {fields: [l_orderkey, revenue, o_orderdate, o_shippriority]}}
        - {type: WriteToCsv, config: {path: "{{ out }}/result.csv"}}
