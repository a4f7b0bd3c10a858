# Joins orders to a catalogue of products, and adds up what each department sold.
#
#   cofferdam run examples/join/pipeline.yaml
#
# One order names a product that is not listed, and one names none. A left join keeps both, with nulls.
{% set out = out | default("out") %}
pipeline:
  transforms:
    - type: ReadFromCsv
      name: Orders
      config: {path: orders.csv}

    - type: ReadFromCsv
      name: Products
      config: {path: products.csv}

    # The first input is the left one.
    - type: Join
      input: {orders: Orders, products: Products}
      config:
        type: left
        equalities:
          - {orders: product_id, products: id}
        fields:
          orders: [order, quantity]
          products: {product: name, department: department}

    - type: WriteToCsv
      name: Joined
      input: Join
      config: {path: "{{ out }}/joined.csv"}

    # The unmatched orders make one group, whose department is null.
    - type: GroupBy
      input: Join
      config:
        key: department
        aggregate_field:
          - {field: order, fn: count, dest: orders}
          - {field: quantity, fn: sum, dest: items}

    - type: WriteToCsv
      name: Departments
      input: GroupBy
      config: {path: "{{ out }}/departments.csv"}
