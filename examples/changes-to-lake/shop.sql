CREATE TABLE orders (
  id bigint PRIMARY KEY,
  customer text NOT NULL,
  card text NOT NULL,
  amount numeric(10, 2) NOT NULL,
  placed timestamptz NOT NULL
);

-- With this, a delete or an update carries the whole old row.
ALTER TABLE orders REPLICA IDENTITY FULL;

INSERT INTO orders VALUES
  (1, 'ada', '4111 1111 1111 1111', 25.00, '2024-05-01T09:30:00Z'),
  (2, 'bob', '5555-5555-5555-4444', 7.50, '2024-05-02T18:00:00Z');
