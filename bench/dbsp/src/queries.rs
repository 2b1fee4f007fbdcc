//! The circuits. Each source keeps only the fields that its query uses.

use anyhow::{Result, bail};
use chrono::{DateTime, SecondsFormat};
use dbsp::typed_batch::IndexedZSetReader;
use dbsp::utils::{Tup2, Tup3, Tup4, Tup6};
use dbsp::{DBData, OrdIndexedZSet, OrdZSet, RootCircuit, Stream, ZSetHandle, ZWeight};
use serde::Deserialize;
use serde_json::json;

/// An input parses the records of one topic, and hands them to the circuit in batches.
pub trait Input: Send {
    fn push(&mut self, record: &[u8]) -> Result<()>;
    fn flush(&mut self);
}

/// Takes a record's key and value.
type Producer<'a> = &'a mut dyn FnMut(Option<&str>, Option<&str>);
type Writer = Box<dyn Fn(Producer) + Send>;

pub struct Query {
    pub inputs: Vec<Box<dyn Input>>,
    pub write: Writer,
}

type Changes<T> = Vec<Tup2<T, ZWeight>>;

struct Source<T: DBData> {
    parse: fn(&[u8], &mut Changes<T>) -> Result<()>,
    batch: Changes<T>,
    handle: ZSetHandle<T>,
}

impl<T: DBData> Input for Source<T> {
    fn push(&mut self, record: &[u8]) -> Result<()> {
        (self.parse)(record, &mut self.batch)
    }

    fn flush(&mut self) {
        self.handle.append(&mut self.batch);
    }
}

struct Builder<'a> {
    root: &'a mut RootCircuit,
    inputs: Vec<Box<dyn Input>>,
}

impl Builder<'_> {
    fn source<T: DBData>(&mut self, parse: fn(&[u8], &mut Changes<T>) -> Result<()>) -> Stream<RootCircuit, OrdZSet<T>> {
        let (stream, handle) = self.root.add_input_zset::<T>();
        self.inputs.push(Box::new(Source { parse, batch: Vec::new(), handle }));
        stream
    }
}

pub fn build(workload: &str, root: &mut RootCircuit) -> Result<Query> {
    let mut builder = Builder { root, inputs: Vec::new() };
    let write = match workload {
        "q3" => q3(&mut builder),
        "q4" => q4(&mut builder),
        "q9" => q9(&mut builder),
        "shop" => shop(&mut builder),
        _ => bail!("there is no circuit for {workload}"),
    };
    Ok(Query { inputs: builder.inputs, write })
}

/// Writes each key's new row, or a tombstone if it has none.
fn upserts<K: DBData, V: DBData>(rows: Stream<RootCircuit, OrdIndexedZSet<K, V>>, format: fn(&K, &V) -> String) -> Writer {
    let output = rows.accumulate_output();
    Box::new(move |produce| {
        let changes: Vec<_> = output.concat().consolidate().iter().collect();
        for of_key in changes.chunk_by(|a, b| a.0 == b.0) {
            let row = of_key.iter().find(|change| change.2 > 0).map(|(key, value, _)| format(key, value));
            produce(Some(&format!("{:?}", of_key[0].0)), row.as_deref());
        }
    })
}

#[derive(Deserialize)]
struct Person<'a> {
    id: i64,
    name: &'a str,
    city: &'a str,
    state: &'a str,
}

#[derive(Deserialize)]
struct Auction<'a> {
    ts: i64,
    id: i64,
    item: &'a str,
    reserve: i64,
    expires: i64,
    seller: i64,
    category: i64,
}

#[derive(Deserialize)]
struct Bid {
    ts: i64,
    auction: i64,
    bidder: i64,
    price: i64,
}

fn q3(b: &mut Builder) -> Writer {
    let people = b.source(|record, batch| {
        let p: Person = serde_json::from_slice(record)?;
        if matches!(p.state, "OR" | "ID" | "CA") {
            batch.push(Tup2(Tup2(p.id, Tup3(p.name.to_string(), p.city.to_string(), p.state.to_string())), 1));
        }
        Ok(())
    });
    let auctions = b.source(|record, batch| {
        let a: Auction = serde_json::from_slice(record)?;
        if a.category == 10 {
            batch.push(Tup2(Tup2(a.seller, a.id), 1));
        }
        Ok(())
    });
    let people = people.map_index(|Tup2(id, person)| (*id, person.clone()));
    let output = auctions.map_index(|Tup2(seller, id)| (*seller, *id)).join(&people, |_, id, person| Tup2(*id, person.clone())).accumulate_output();
    Box::new(move |produce| {
        for (Tup2(id, Tup3(name, city, state)), (), _) in output.concat().consolidate().iter() {
            produce(None, Some(&format!(r#"{{"name":{},"city":{},"state":{},"id":{id}}}"#, json!(name), json!(city), json!(state))));
        }
    })
}

fn q4(b: &mut Builder) -> Writer {
    let auctions = b.source(|record, batch| {
        let a: Auction = serde_json::from_slice(record)?;
        batch.push(Tup2(Tup4(a.id, a.category, a.ts, a.expires), 1));
        Ok(())
    });
    let bids = b.source(|record, batch| {
        let bid: Bid = serde_json::from_slice(record)?;
        batch.push(Tup2(Tup3(bid.auction, bid.price, bid.ts), 1));
        Ok(())
    });
    let bids = bids.map_index(|Tup3(auction, price, ts)| (*auction, Tup2(*price, *ts)));
    let totals = auctions
        .map_index(|Tup4(id, category, ts, expires)| (*id, Tup3(*category, *ts, *expires)))
        .join_index(&bids, |id, Tup3(category, from, to), Tup2(price, ts)| (from..=to).contains(&ts).then_some((Tup2(*id, *category), *price)))
        .chain_aggregate(|price, _| *price, |top: i64, price, _| top.max(*price))
        .map_index(|(Tup2(_, category), top)| (*category, *top))
        .aggregate_linear(|top| Tup2(*top, 1i64));
    upserts(totals, |category, Tup2(sum, count)| format!(r#"{{"category":{category},"mean":{}}}"#, *sum as f64 / *count as f64))
}

fn q9(b: &mut Builder) -> Writer {
    let auctions = b.source(|record, batch| {
        let a: Auction = serde_json::from_slice(record)?;
        batch.push(Tup2(Tup2(a.id, Tup6(a.ts, a.item.to_string(), a.reserve, a.expires, a.seller, a.category)), 1));
        Ok(())
    });
    let bids = b.source(|record, batch| {
        let bid: Bid = serde_json::from_slice(record)?;
        batch.push(Tup2(Tup2(bid.auction, Tup3(bid.price, -bid.ts, bid.bidder)), 1));
        Ok(())
    });
    let bids = bids.map_index(|Tup2(auction, bid)| (*auction, *bid));
    let winners = auctions
        .map_index(|Tup2(id, auction)| (*id, auction.clone()))
        .join_index(&bids, |id, auction, bid| (auction.0..=auction.3).contains(&-bid.1).then(|| (*id, Tup2(*bid, auction.clone()))))
        .chain_aggregate(|pair, _| pair.clone(), |best, pair, _| if *pair > best { pair.clone() } else { best });
    upserts(winners, |id, Tup2(Tup3(price, earliness, bidder), Tup6(ts, item, reserve, expires, seller, category))| {
        let time = |ms: i64| DateTime::from_timestamp_millis(ms).expect("a recent time").to_rfc3339_opts(SecondsFormat::Millis, true);
        let (ts, expires, bid_ts, item) = (time(*ts), time(*expires), time(-earliness), json!(item));
        format!(
            r#"{{"ts":"{ts}","id":{id},"item":{item},"reserve":{reserve},"expires":"{expires}","seller":{seller},"category":{category},"bidder":{bidder},"price":{price},"bid_ts":"{bid_ts}"}}"#
        )
    })
}

#[derive(Deserialize)]
struct Envelope<T> {
    before: Option<T>,
    after: Option<T>,
}

/// Trusts each record's `before`, so no table has to be kept by its key.
fn debezium<'a, R: Deserialize<'a>, T>(record: &'a [u8], batch: &mut Changes<T>, keep: fn(R) -> T) -> Result<()> {
    let change: Envelope<R> = serde_json::from_slice(record)?;
    batch.extend(change.before.map(|row| Tup2(keep(row), -1)));
    batch.extend(change.after.map(|row| Tup2(keep(row), 1)));
    Ok(())
}

#[derive(Deserialize)]
struct Order {
    customer: i64,
    product: i64,
    total: i64,
}

#[derive(Deserialize)]
struct Customer {
    id: i64,
    region: i64,
}

#[derive(Deserialize)]
struct Product {
    id: i64,
    category: i64,
}

fn shop(b: &mut Builder) -> Writer {
    let orders = b.source(|record, batch| debezium(record, batch, |o: Order| Tup3(o.customer, o.product, o.total)));
    let customers = b.source(|record, batch| debezium(record, batch, |c: Customer| Tup2(c.id, c.region)));
    let products = b.source(|record, batch| debezium(record, batch, |p: Product| Tup2(p.id, p.category)));
    let customers = customers.map_index(|Tup2(id, region)| (*id, *region));
    let products = products.map_index(|Tup2(id, category)| (*id, *category));
    let totals = orders
        .map_index(|Tup3(customer, product, total)| (*customer, Tup2(*product, *total)))
        .join_index(&customers, |_, Tup2(product, total), region| Some((*product, Tup2(*region, *total))))
        .join_index(&products, |_, Tup2(region, total), category| Some((Tup2(*region, *category), *total)))
        .aggregate_linear(|total| Tup2(*total, 1i64));
    upserts(totals, |Tup2(region, category), Tup2(revenue, orders)| {
        format!(r#"{{"region":{region},"category":{category},"orders":{orders},"revenue":{revenue}}}"#)
    })
}
