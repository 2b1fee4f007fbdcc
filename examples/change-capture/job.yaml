name: shop-live
sources:
  orders:
    topic: shop.public.orders
    changes: debezium
    key: id
    fields: {id: int, customer: int, status: string, total: decimal(2), placed: time}
  customers:
    topic: shop.public.customers
    changes: debezium
    key: id
    fields: {id: int, name: string, region: string}
views:
  revenue: |
    select c.region, count(*) as orders, sum(o.total) as revenue
    from orders o join customers c on o.customer = c.id
    where o.status <> 'refunded'
    group by c.region
  idle_customers: |
    select id, name from customers c
    where not exists (select 1 from orders o where o.customer = c.id and o.status = 'paid')
