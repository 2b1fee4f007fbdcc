//go:build unix

package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/integration/internal/proxy"
)

// testACLs shows that the manual's list is enough, and that nothing on it is needless.
func testACLs(t *testing.T, k *securedKafka) {
	t.Parallel()
	all := documentedACLs(t)
	without := func(drop func(acl) bool) []acl { return slices.DeleteFunc(slices.Clone(all), drop) }
	login := k.login("SCRAM-SHA-256", password)

	t.Run("enough to run and take over on an administrator's topics", func(t *testing.T) {
		s := k.shop(t)
		s.createShopTopics()
		s.grant(without(func(a acl) bool { return a.operation == "Create" || a.forReset }))

		// The predecessor leaves a transaction open, which its successor has to find and abort.
		predecessor, network := s.instance("a", shop(minutes, totals)).proxied()
		p := predecessor.start()
		s.eventually("shop.totals", latest, "apple 1", "pear 2")
		killed := make(chan struct{})
		kill := sync.OnceFunc(func() { p.kill(); close(killed) })
		network.Intercept(kmsg.EndTxn, func(kmsg.Request) proxy.Fate { kill(); return proxy.LoseRequest })
		s.send("sales", 0, sale(2, "pear", 0))
		s.awaitClosed(killed, "a commit")

		closeShop(s.instance("b", shop(minutes, totals)).with(login...))
		if log := s.processes[1].log(); matches(`authoriz|grant`, log) || !matches(`aborted the open transaction`, log) {
			t.Error("the successor lacked a right, or did not abort the open transaction")
		}
	})

	t.Run("enough to create and reset", func(t *testing.T) {
		s := k.shop(t)
		s.grant(all)
		a := s.instance("a", shop(minutes, totals)).with(login...)
		closeShop(a)
		a.command("reset", "--yes").expectExit(0)
		s.awaitNoTopic("shop.state")
	})

	for _, missing := range all {
		t.Run(fmt.Sprintf("no %s on %s", missing.operation, missing.name), func(t *testing.T) {
			s := k.shop(t)
			s.grant(without(func(a acl) bool { return a == missing }))
			s.send("sales", 0, "a reject", sale(61, "apple", 1))
			a := s.instance("a", shop(minutes, totals)).with(login...)
			args := []string{"run"}
			if missing.forReset {
				a.drain()
				args = []string{"reset", "--yes"}
			}
			p, resource := a.command(args...), regexp.QuoteMeta(strings.TrimSuffix(missing.name, "/*"))
			if missing.operation == "Delete" && !missing.forReset {
				p.awaitLog(resource + `.*grant`) // an untrimmed shuffle is no reason to stop
				return
			}
			p.expectExit(1, resource, `grant`)
			p.expectOneComplaint()
		})
	}
}

// An acl allows the user weir one operation on one resource of the shop.
type acl struct {
	kind, name, operation string
	forReset              bool
}

// documentedACLs reads the table in the manual.
func documentedACLs(t *testing.T) (acls []acl) {
	manual, err := os.ReadFile(filepath.Join(root, "docs", "security.md"))
	if err != nil {
		t.Fatal(err)
	}
	inShop := strings.NewReplacer("`", "", "JOB", "shop", "SOURCE", "sales", "OUTPUT", "shop.minutes, shop.totals", "COMPACTED", "shop.totals")
	for _, row := range regexp.MustCompile(`(?m)^\| (Topic|Group|TransactionalId) \| (.+?) \| (\w+) \| (.+) \|$`).FindAllStringSubmatch(string(manual), -1) {
		for name := range strings.SplitSeq(inShop.Replace(row[2]), ", ") {
			acls = append(acls, acl{row[1], name, row[3], strings.Contains(row[4], "weir reset")})
		}
	}
	if len(acls) == 0 {
		t.Fatal("the manual lists no ACLs")
	}
	return acls
}

func (s *site) grant(acls []acl) {
	for _, a := range acls {
		operation, err := kmsg.ParseACLOperation(a.operation)
		s.must(err)
		rule := kadm.NewACLs().Allow("User:weir").AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
		name, isPrefix := strings.CutSuffix(s.prefix+a.name, "*")
		if isPrefix {
			rule.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		map[string]func(...string) *kadm.ACLBuilder{
			"Topic": rule.Topics, "Group": rule.Groups, "TransactionalId": rule.TransactionalIDs,
		}[a.kind](name)
		created, err := s.admin.CreateACLs(s.ctx, rule)
		s.must(err)
		s.must(created[0].Err)
		s.await(func(ctx context.Context) error { // the broker hears of it after the controller
			described, err := s.admin.DescribeACLs(ctx, rule)
			if err == nil && len(described[0].Described) == 0 {
				return errors.New("an ACL is not in force yet")
			}
			return err
		})
	}
}
