package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

var (
	//go:embed sql/nexmark.sql
	nexmarkSQL string
	//go:embed sql/nexmark.flink.sql
	nexmarkFlink string
)

const (
	nexmarkTarget, nexmarkLeast = 5, 2 // for the geometric mean, and for each query

	sideFile = "side.csv"
)

// section returns the text under a query's heading.
func section(file, name string) string {
	_, rest, _ := strings.Cut(file, "-- "+name+"\n")
	text, _, _ := strings.Cut(rest, "\n\n")
	return strings.TrimSpace(text)
}

func (w workload) isNexmark() bool { return section(nexmarkSQL, w.name) != "" }

// nexmarkWorkloads sizes each query so that Flink is timed for long enough. A query reads only the topics that it names.
func nexmarkWorkloads(scale float64) (all []workload) {
	for i, q := range []struct {
		title    string
		millions int // of events, of which 46 in 50 are bids
		reads    string
		view
	}{
		{"Pass through", 16, "bid", view{}},
		{"Currency conversion", 24, "bid", view{}},
		{"Selection", 54, "bid", view{}},
		{"Local item suggestion", 240, "person auction", view{dbsp: true}},
		{"Average price by category", 12, "auction bid", view{changes: true, miniBatch: true, dbsp: true}},
		{"Hot items", 24, "bid", view{}},
		{"Average price by seller", 12, "auction bid", view{changes: true}},
		{"Highest bid", 12, "bid", view{}},
		{"New users", 160, "person auction", view{}},
		{"Winning bids", 16, "auction bid", view{changes: true, dbsp: true}},
		{"Log by day and minute", 24, "bid", view{}},
		{"User sessions", 36, "bid", view{}},
		{"Bids by window", 36, "bid", view{}},
		{"Side input", 36, "bid", view{extra: "tables:\n  side: {file: " + sideFile + ", format: csv, fields: {key: int, value: string}, key: key}"}},
		{"Calculation", 36, "bid", view{}},
		{"Bidding statistics", 54, "bid", view{changes: true, miniBatch: true}},
		{"Channel statistics", 12, "bid", view{changes: true, miniBatch: true}},
		{"Auction statistics", 24, "bid", view{changes: true, miniBatch: true}},
		{"Last bid", 12, "bid", view{changes: true, miniBatch: true}},
		{"Top ten bids", 12, "bid", view{changes: true}},
		{"Bids with their auction", 16, "auction bid", view{}},
		{"Channel ID", 16, "bid", view{}},
		{"URL directories", 24, "bid", view{}},
	} {
		name, n, v := fmt.Sprint("q", i), nexmark{epochs: scaled(q.millions*1_000_000/epochEvents, scale)}, &q.view
		v.sql, v.flink = section(nexmarkSQL, name), section(nexmarkFlink, name)
		for _, table := range strings.Fields(q.reads) {
			v.sources = append(v.sources, n.source(table, v.flink))
		}
		if v.flink == "" {
			v.expect = n.averagesBySeller
		}
		all = append(all, v.workload(name, name+": "+q.title, nexmarkLeast))
	}
	return all
}

// source declares a table. Flink gets only the fields that its query names, so that its parser skips the others.
func (n nexmark) source(name, flinkQuery string) source {
	const time = "{type: time, layout: unix_ms}"
	s, fields := source{name: name, flinkFormat: "json"}, ""
	switch name {
	case "person":
		s.table, fields = tableOf(n, name, epochPeople, n.people()), "id:int name:string city:string state:string"
	case "auction":
		s.table, fields = tableOf(n, name, epochAuctions, n.auctions()), "id:int item:string reserve:int expires:time seller:int category:int"
	default:
		s.table, fields = tableOf(n, name, epochBids, n.bids()), "auction:int bidder:int price:int channel:string url:string extra:string"
	}
	words := strings.FieldsFunc(flinkQuery, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') })
	var weir, flink []string
	for _, field := range strings.Fields("ts:time " + fields) {
		name, kind, _ := strings.Cut(field, ":")
		weir = append(weir, name+": "+strings.Replace(kind, "time", time, 1))
		if slices.Contains(words, name) || name == "ts" && slices.Contains(words, "t") {
			flink = append(flink, name+map[bool]string{true: " STRING", false: " BIGINT"}[kind == "string"])
		}
	}
	if slices.Contains(words, "t") {
		flink = append(flink, "t AS TO_TIMESTAMP_LTZ(ts, 3)")
	}
	if strings.Contains(flinkQuery, "DESCRIPTOR(t)") || strings.Contains(flinkQuery, "ORDER BY t ") {
		flink = append(flink, "WATERMARK FOR t AS t - INTERVAL '4' SECOND")
	}
	s.weir, s.flink = "time: ts, lateness: 4s, fields: {"+strings.Join(weir, ", ")+"}", strings.Join(flink, ", ")
	return s
}

func sideTable() string {
	table := "key,value\n"
	for key := 0; key < 100; key += 3 {
		table += fmt.Sprintf("%d,v%[1]d\n", key)
	}
	return table
}

// averagesBySeller computes q6, which no peer runs.
func (n nexmark) averagesBySeller(add func(row []byte)) {
	type sale struct {
		auction
		won bid
	}
	var sales []sale
	for a := range n.auctions() {
		sales = append(sales, sale{auction: a})
	}
	for b := range n.bids() {
		if i := int(b.auction - firstID); i < len(sales) && b.ts >= sales[i].ts && b.ts <= sales[i].expires && b.price > sales[i].won.price {
			sales[i].won = b
		}
	}
	sales = slices.DeleteFunc(sales, func(s sale) bool { return s.won.price == 0 })
	slices.SortFunc(sales, func(a, b sale) int { return int(cmp.Or(a.seller-b.seller, a.won.ts-b.won.ts, a.id-b.id)) })
	for i, s := range sales {
		var sum, count float64
		for _, earlier := range sales[max(i-10, 0) : i+1] {
			if earlier.seller == s.seller {
				sum, count = sum+float64(earlier.won.price), count+1
			}
		}
		add(fmt.Appendf(nil, `{"seller":%d,"id":%d,"mean":%v}`, s.seller, s.id, sum/count))
	}
}
