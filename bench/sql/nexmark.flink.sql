-- q0
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP_LTZ(3), extra STRING) WITH ($appends);
INSERT INTO results SELECT auction, bidder, price, t, extra FROM bid;

-- q1
CREATE TABLE results (auction BIGINT, bidder BIGINT, price DOUBLE, ts TIMESTAMP_LTZ(3)) WITH ($appends);
INSERT INTO results SELECT auction, bidder, 0.908E0 * price, t FROM bid;

-- q2
CREATE TABLE results (auction BIGINT, price BIGINT) WITH ($appends);
INSERT INTO results SELECT auction, price FROM bid WHERE MOD(auction, 13) = 0;

-- q3
CREATE TABLE results (name STRING, city STRING, state STRING, id BIGINT) WITH ($appends);
INSERT INTO results SELECT p.name, p.city, p.state, a.id
FROM auction a JOIN person p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- q4
CREATE TABLE results (category BIGINT, mean DOUBLE, PRIMARY KEY (category) NOT ENFORCED) WITH ($changes);
INSERT INTO results SELECT category, AVG(CAST(top AS DOUBLE))
FROM (SELECT a.category, MAX(b.price) AS top
      FROM auction a, bid b
      WHERE a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires
      GROUP BY a.id, a.category)
GROUP BY category;

-- q5
CREATE TABLE results (window_start TIMESTAMP_LTZ(3), auction BIGINT, bids BIGINT) WITH ($appends);
INSERT INTO results
WITH counts AS (
  SELECT window_start, window_end, auction, COUNT(*) AS bids
  FROM HOP(TABLE bid, DESCRIPTOR(t), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
  GROUP BY window_start, window_end, auction)
SELECT CAST(c.window_start AS TIMESTAMP_LTZ(3)), c.auction, c.bids
FROM counts c
JOIN (SELECT window_start, window_end, MAX(bids) AS most FROM counts GROUP BY window_start, window_end) m
  ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids >= m.most;

-- q7
CREATE TABLE results (auction BIGINT, price BIGINT, bidder BIGINT, ts TIMESTAMP_LTZ(3)) WITH ($appends);
INSERT INTO results SELECT b.auction, b.price, b.bidder, TO_TIMESTAMP_LTZ(b.ts, 3)
FROM bid b
JOIN (SELECT MAX(price) AS top, MAX(ts) / 10000 * 10000 AS began
      FROM TUMBLE(TABLE bid, DESCRIPTOR(t), INTERVAL '10' SECOND) GROUP BY window_start, window_end) w
  ON b.price = w.top AND b.ts BETWEEN w.began AND w.began + 10000;

-- q8
CREATE TABLE results (id BIGINT, name STRING, window_start TIMESTAMP_LTZ(3)) WITH ($appends);
INSERT INTO results SELECT p.id, p.name, CAST(p.window_start AS TIMESTAMP_LTZ(3))
FROM (SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, DESCRIPTOR(t), INTERVAL '10' SECOND)
      GROUP BY id, name, window_start, window_end) p
JOIN (SELECT seller, window_start, window_end FROM TUMBLE(TABLE auction, DESCRIPTOR(t), INTERVAL '10' SECOND)
      GROUP BY seller, window_start, window_end) a
  ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end;

-- q9
CREATE TABLE results (
  ts TIMESTAMP_LTZ(3), id BIGINT, item STRING, reserve BIGINT, expires TIMESTAMP_LTZ(3), seller BIGINT, category BIGINT,
  bidder BIGINT, price BIGINT, bid_ts TIMESTAMP_LTZ(3), PRIMARY KEY (id) NOT ENFORCED) WITH ($changes);
INSERT INTO results
SELECT TO_TIMESTAMP_LTZ(ts, 3), id, item, reserve, TO_TIMESTAMP_LTZ(expires, 3), seller, category, bidder, price, TO_TIMESTAMP_LTZ(bid_ts, 3)
FROM (SELECT a.ts, a.id, a.item, a.reserve, a.expires, a.seller, a.category, b.bidder, b.price, b.ts AS bid_ts,
             ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place
      FROM auction a, bid b
      WHERE a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires)
WHERE place <= 1;

-- q10
CREATE TABLE results (auction BIGINT, price BIGINT, `day` STRING, `minute` STRING) WITH ($appends);
INSERT INTO results SELECT auction, price, DATE_FORMAT(t, 'yyyy-MM-dd'), DATE_FORMAT(t, 'HH:mm') FROM bid;

-- q11
CREATE TABLE results (bidder BIGINT, bids BIGINT, window_start TIMESTAMP_LTZ(3), window_end TIMESTAMP_LTZ(3)) WITH ($appends);
INSERT INTO results SELECT bidder, COUNT(*), CAST(window_start AS TIMESTAMP_LTZ(3)), CAST(window_end AS TIMESTAMP_LTZ(3))
FROM SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(t), INTERVAL '3' SECOND)
GROUP BY bidder, window_start, window_end;

-- q12
CREATE TABLE results (bidder BIGINT, began TIMESTAMP_LTZ(3), bids BIGINT) WITH ($appends);
INSERT INTO results SELECT bidder, CAST(window_start AS TIMESTAMP_LTZ(3)), COUNT(*)
FROM TUMBLE(TABLE bid, DESCRIPTOR(t), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;

-- q13
CREATE TEMPORARY FUNCTION side AS 'bench.Side';
CREATE TABLE results (auction BIGINT, price BIGINT, `value` STRING) WITH ($appends);
INSERT INTO results SELECT auction, price, side(MOD(auction, 100)) FROM bid WHERE side(MOD(auction, 100)) IS NOT NULL;

-- q14
CREATE TABLE results (auction BIGINT, price DOUBLE, part STRING, cs BIGINT) WITH ($appends);
INSERT INTO results SELECT auction, 0.908E0 * price,
  CASE WHEN HOUR(t) BETWEEN 8 AND 18 THEN 'day' WHEN HOUR(t) <= 6 OR HOUR(t) >= 20 THEN 'night' ELSE 'other' END,
  CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))
FROM bid
WHERE 0.908E0 * price > 1000000 AND 0.908E0 * price < 50000000;

-- q15
CREATE TABLE results (
  `day` STRING, bids BIGINT, low_bids BIGINT, bidders BIGINT, high_bidders BIGINT, auctions BIGINT, middle_auctions BIGINT,
  PRIMARY KEY (`day`) NOT ENFORCED) WITH ($changes);
INSERT INTO results SELECT DATE_FORMAT(t, 'yyyy-MM-dd'), COUNT(*), COUNT(*) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000)
FROM bid GROUP BY DATE_FORMAT(t, 'yyyy-MM-dd');

-- q16
CREATE TABLE results (
  channel STRING, `day` STRING, `minute` STRING, bids BIGINT, bidders BIGINT, low_auctions BIGINT,
  PRIMARY KEY (channel, `day`) NOT ENFORCED) WITH ($changes);
INSERT INTO results SELECT channel, DATE_FORMAT(t, 'yyyy-MM-dd'), MAX(DATE_FORMAT(t, 'HH:mm')), COUNT(*),
  COUNT(DISTINCT bidder), COUNT(DISTINCT auction) FILTER (WHERE price < 10000)
FROM bid GROUP BY channel, DATE_FORMAT(t, 'yyyy-MM-dd');

-- q17
CREATE TABLE results (
  auction BIGINT, `day` STRING, bids BIGINT, low_bids BIGINT, `least` BIGINT, most BIGINT, mean DOUBLE, total BIGINT,
  PRIMARY KEY (auction, `day`) NOT ENFORCED) WITH ($changes);
INSERT INTO results SELECT auction, DATE_FORMAT(t, 'yyyy-MM-dd'), COUNT(*), COUNT(*) FILTER (WHERE price < 10000),
  MIN(price), MAX(price), AVG(CAST(price AS DOUBLE)), SUM(price)
FROM bid GROUP BY auction, DATE_FORMAT(t, 'yyyy-MM-dd');

-- q18
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP_LTZ(3), PRIMARY KEY (bidder, auction) NOT ENFORCED) WITH ($changes);
INSERT INTO results SELECT auction, bidder, price, t
FROM (SELECT auction, bidder, price, t, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY t DESC) AS place FROM bid)
WHERE place <= 1;

-- q19
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, `rank` BIGINT, PRIMARY KEY (auction, `rank`) NOT ENFORCED) WITH ($changes);
INSERT INTO results SELECT *
FROM (SELECT auction, bidder, price, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid)
WHERE place <= 10;

-- q20
CREATE TABLE results (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP_LTZ(3), item STRING, seller BIGINT) WITH ($appends);
INSERT INTO results SELECT b.auction, b.bidder, b.price, TO_TIMESTAMP_LTZ(b.ts, 3), a.item, a.seller
FROM bid b INNER JOIN auction a ON b.auction = a.id
WHERE a.category = 10;

-- q21
CREATE TABLE results (auction BIGINT, price BIGINT, channel_id STRING) WITH ($appends);
INSERT INTO results SELECT auction, price,
  CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'baidu' THEN '3' ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END
FROM bid
WHERE REGEXP(url, '(&|^)channel_id=') OR LOWER(channel) IN ('apple', 'google', 'baidu');

-- q22
CREATE TABLE results (auction BIGINT, price BIGINT, dir1 STRING, dir2 STRING) WITH ($appends);
INSERT INTO results SELECT auction, price, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4) FROM bid;
