# TPC-H's query 5, without SQL: for each nation of a region, a year's revenue from its own suppliers to its own customers.
pipeline:
  transforms:
    - {type: ReadFromParquet, name: Customers, config: {path: "{{ data }}/customer.parquet"}}
    - {type: ReadFromParquet, name: Items, config: {path: "{{ data }}/lineitem.parquet"}}
    - {type: ReadFromParquet, name: Suppliers, config: {path: "{{ data }}/supplier.parquet"}}
    - {type: ReadFromParquet, name: Nations, config: {path: "{{ data }}/nation.parquet"}}

    - type: chain
      name: Orders
      transforms:
        - {type: ReadFromParquet, config: {path: "{{ data }}/orders.parquet"}}
        - {type: Filter, config: {keep: "o_orderdate >= '1994-01-01' and o_orderdate < '1995-01-01'"}}

    - type: chain
      name: Regions
      transforms:
        - {type: ReadFromParquet, config: {path: "{{ data }}/region.parquet"}}
        - {type: Filter, config: {keep: "r_name == 'ASIA'"}}

    - type: Join
      input: {customers: Customers, orders: Orders, items: Items, suppliers: Suppliers, nations: Nations, regions: Regions}
      config:
        equalities:
          - {customers: c_custkey, orders: o_custkey}
          - {orders: o_orderkey, items: l_orderkey}
          - {items: l_suppkey, suppliers: s_suppkey}
          - {customers: c_nationkey, suppliers: s_nationkey, nations: n_nationkey}
          - {nations: n_regionkey, regions: r_regionkey}

    - type: chain
      input: Join
      transforms:
        - type: Combine
          config:
            group_by: n_name
            combine:
              revenue: {value: l_extendedprice * (1 - l_discount), fn: sum}
        - {type: Sort, config: {by: {field: revenue, descending: true}}}
        - {type: WriteToCsv, config: {path: "{{ out }}/result.csv"}}
