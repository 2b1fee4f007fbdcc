//go:build unix

package integration

import (
	"strings"
	"testing"
)

// regions returns the shop with its sales in several topics, which the totals tell apart.
func regions(topics string) string {
	job := shop(minutes, `totals: {from: sales, by: [region], columns: {sold: sum(n)}}`)
	return strings.Replace(job, "fields: {", "topic: "+topics+"\n    fields: {region: {type: string, from: $topic}, ", 1)
}

func TestListOfTopicsIsOneSource(t *testing.T) {
	s := newSite(t)
	s.createTopic("eu", 2)
	s.createTopic("us", 1)
	s.send("eu", 0, sale(1, "apple", 1), sale(61, "apple", 2))
	s.send("eu", 1, sale(62, "apple", 4))
	s.send("us", 0, sale(2, "apple", 10))
	a := s.instance("a", regions("[us, eu]")).start()
	s.eventually("shop.totals", latest, "eu 7", "us 10")
	s.expect("shop.minutes", every)
	a.kill()

	s.instance("a", regions("[eu, us]")).start()
	s.send("us", 0, sale(3, "apple", 20), sale(60, "apple", 40))
	s.eventually("shop.minutes", finals, "0 60 apple 31")
	s.eventually("shop.totals", latest, "eu 7", "us 70")
}

func TestGlobTakesInNewTopics(t *testing.T) {
	s := newSite(t)
	s.createTopic("shop.eu", 2)
	s.send("shop.eu", 0, sale(0, "old", 1000))
	job := regions("shop.*") // which the job's own topics fit too
	for _, name := range []string{"a", "b"} {
		s.instance(name, job).with("START=latest").start()
	}
	s.awaitSpread("shop", "shop.eu", 2, "a", "b")
	s.awaitRead("shop", "shop.eu")
	s.send("shop.eu", 0, sale(1, "apple", 1))
	s.eventually("shop.totals", latest, "shop.eu 1")

	// The records that would close the first minute come at once, and the new topic still holds it open.
	s.createTopic("shop.us", 1)
	s.send("shop.us", 0, sale(2, "apple", 10))
	s.send("shop.eu", 0, sale(61, "apple", 2))
	s.send("shop.eu", 1, sale(61, "apple", 2))
	s.eventually("shop.totals", latest, "shop.eu 5", "shop.us 10")
	s.expect("shop.minutes", every)
	s.send("shop.us", 0, sale(3, "apple", 20), sale(62, "apple", 40))
	s.eventually("shop.minutes", finals, "0 60 apple 31")

	// A topic that is deleted holds nothing open.
	s.deleteTopic("shop.us")
	s.send("shop.eu", 0, sale(121, "apple", 1))
	s.send("shop.eu", 1, sale(121, "apple", 1))
	s.eventually("shop.minutes", finals, "0 60 apple 31", "60 120 apple 44")
	s.expect("shop.rejects", rejects)
}
