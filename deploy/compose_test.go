package deploy

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/amtest"
	"github.com/weir/weir/internal/testkit/pgtest"
)

type service struct {
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Published string
	}
}

func composeServices(t *testing.T) map[string]service {
	t.Helper()
	if version := string(output(t, tool(t, "docker-compose", "version", "--short"))); strings.HasPrefix(version, "1.") {
		t.Skip("the file needs Compose 2 or later")
	}
	var project struct{ Services map[string]service }
	must(t, json.Unmarshal(output(t, tool(t, "docker-compose", "-f", "../docker-compose.yml", "config", "--format", "json")), &project))
	return project.Services
}

func TestComposeStaysOnLoopbackAndScales(t *testing.T) {
	for name, s := range composeServices(t) {
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is published on %q", name, port.HostIP)
			}
			if name == "weir" && port.Published != "" {
				t.Errorf("replicas would compete for port %s", port.Published)
			}
		}
		for _, volume := range s.Volumes {
			if volume.Type == "bind" {
				_, err := os.Stat(volume.Source)
				must(t, err)
			} else if name == "weir" {
				t.Errorf("replicas would share %s", volume.Target)
			}
		}
	}
}

// composeUp runs the traffic and the replicas of weir, until those pass their health checks. It returns their addresses.
func composeUp(t *testing.T, replicas int, db *pgtest.Server, alertmanager *amtest.Server) (addrs []string) {
	services, h := composeServices(t), newHost(t)
	up := func(s service) container {
		c := h.container(s.Environment)
		for _, volume := range s.Volumes {
			c.mount(volume.Target, read(t, volume.Source))
		}
		background(t, c.weir(s.Command...))
		return c
	}
	up(services["traffic"])
	weir := services["weir"]
	for name, local := range map[string]string{"DATABASE_URL": db.URL, "ALERTMANAGER_URL": alertmanager.URL} {
		if address, err := url.Parse(weir.Environment[name]); err != nil || len(services[address.Hostname()].Ports) == 0 {
			t.Fatalf("%s names no service", name)
		}
		weir.Environment[name] = local
	}
	var containers []container
	for range replicas {
		containers = append(containers, up(weir))
	}
	for _, c := range containers {
		await(t, func() error {
			if out, err := c.weir(weir.Healthcheck.Test[2:]...).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			return nil
		})
		addrs = append(addrs, c.addr)
	}
	return addrs
}
