-- q0
select auction, bidder, price, ts, extra from bid

-- q1
select auction, bidder, 0.908 * price as price, ts from bid

-- q2
select auction, price from bid where auction % 13 = 0

-- q3
select p.name, p.city, p.state, a.id
from auction a join person p on a.seller = p.id
where a.category = 10 and p.state in ('OR', 'ID', 'CA')

-- q4
select category, avg(final) as mean
from (select a.category, max(b.price) as final
      from auction a, bid b
      where a.id = b.auction and b.ts between a.ts and a.expires
      group by a.id, a.category)
group by category

-- q5
with counts as (
  select window_start, auction, count(*) as bids
  from hop(bid, ts, interval '2 seconds', interval '10 seconds')
  group by window_start, auction)
select c.window_start, c.auction, c.bids
from counts c
join (select window_start, max(bids) as most from counts group by window_start) m
  on c.window_start = m.window_start and c.bids >= m.most

-- q6
select seller, id, avg(price) over (partition by seller order by ts, id rows between 10 preceding and current row) as mean
from (select a.id, a.seller, b.price, b.ts
      from auction a join bid b on a.id = b.auction and b.ts between a.ts and a.expires
      qualify row_number() over (partition by a.id order by b.price desc) = 1)

-- q7
select b.auction, b.price, b.bidder, b.ts
from bid b
join (select window_end, max(price) as top from tumble(bid, ts, interval '10 seconds') group by window_end) w
  on b.price = w.top and b.ts between w.window_end - interval '10 seconds' and w.window_end

-- q8
select p.id, p.name, p.window_start
from (select id, name, window_start from tumble(person, ts, interval '10 seconds') group by all) p
join (select seller, window_start from tumble(auction, ts, interval '10 seconds') group by all) a
  on p.id = a.seller and p.window_start = a.window_start

-- q9
select * exclude (place)
from (select a.*, b.bidder, b.price, b.ts as bid_ts, row_number() over (partition by a.id order by b.price desc, b.ts) as place
      from auction a, bid b
      where a.id = b.auction and b.ts between a.ts and a.expires)
where place <= 1

-- q10
select auction, price, strftime(ts, '%Y-%m-%d') as day, strftime(ts, '%H:%M') as minute from bid

-- q11
select bidder, count(*) as bids, window_start, window_end
from session(bid, ts, interval '3 seconds', bidder)
group by bidder, window_start, window_end

-- q12
select bidder, time_bucket(interval '10 seconds', ts) as began, count(*) as bids from bid group by all

-- q13
select b.auction, b.price, s.value from bid b join side s on b.auction % 100 = s.key

-- q14
select auction, 0.908 * price as price,
       case when hour(ts) between 8 and 18 then 'day' when hour(ts) <= 6 or hour(ts) >= 20 then 'night' else 'other' end as part,
       length(extra) - length(replace(extra, 'c', '')) as cs
from bid
where 0.908 * bid.price > 1000000 and 0.908 * bid.price < 50000000

-- q15
select strftime(ts, '%Y-%m-%d') as day, count(*) as bids,
       count(*) filter (where price < 10000) as low_bids,
       count(distinct bidder) as bidders,
       count(distinct bidder) filter (where price >= 1000000) as high_bidders,
       count(distinct auction) as auctions,
       count(distinct auction) filter (where price >= 10000 and price < 1000000) as middle_auctions
from bid group by 1

-- q16
select channel, strftime(ts, '%Y-%m-%d') as day, max(strftime(ts, '%H:%M')) as minute, count(*) as bids,
       count(distinct bidder) as bidders,
       count(distinct auction) filter (where price < 10000) as low_auctions
from bid group by channel, day

-- q17
select auction, strftime(ts, '%Y-%m-%d') as day, count(*) as bids, count(*) filter (where price < 10000) as low_bids,
       min(price) as least, max(price) as most, avg(price) as mean, sum(price) as total
from bid group by auction, day

-- q18
select auction, bidder, price, ts from bid qualify row_number() over (partition by bidder, auction order by ts desc) = 1

-- q19
select * from (select auction, bidder, price, row_number() over (partition by auction order by price desc) as rank from bid)
where rank <= 10

-- q20
select b.auction, b.bidder, b.price, b.ts, a.item, a.seller
from bid b inner join auction a on b.auction = a.id
where a.category = 10

-- q21
select auction, price,
       case lower(channel) when 'apple' then '0' when 'google' then '1' when 'baidu' then '3'
            else regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) end as channel_id
from bid
where regexp_matches(url, '(&|^)channel_id=') or lower(channel) in ('apple', 'google', 'baidu')

-- q22
select auction, price, split_part(url, '/', 4) as dir1, split_part(url, '/', 5) as dir2 from bid
