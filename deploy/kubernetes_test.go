package deploy

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/weir/weir/topology"
)

const token = "a-secret"

// An object has the fields of every kind that the tests read.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas       int
		ScaleTargetRef struct{ Kind, Name string } `yaml:"scaleTargetRef"`
		Triggers       []struct{ Metadata map[string]string }
		Template       struct{ Spec podSpec }
	}
}

type (
	reference struct{ Name string }
	probe     struct {
		HTTPGet struct{ Path string } `yaml:"httpGet"`
	}
	podSpec struct {
		Volumes []struct {
			Name      string
			ConfigMap reference `yaml:"configMap"`
		}
		Containers []struct {
			Args    []string
			EnvFrom []struct {
				ConfigMapRef reference `yaml:"configMapRef"`
			} `yaml:"envFrom"`
			Env []struct {
				Name, Value string
				ValueFrom   struct {
					FieldRef     map[string]string `yaml:"fieldRef"`
					SecretKeyRef reference         `yaml:"secretKeyRef"`
				} `yaml:"valueFrom"`
			}
			VolumeMounts []map[string]string `yaml:"volumeMounts"`
			Liveness     probe               `yaml:"livenessProbe"`
			Readiness    probe               `yaml:"readinessProbe"`
		}
	}
)

// manifests are objects by KIND/NAME.
type manifests map[string]object

func kustomize(t *testing.T, folder string) manifests {
	all := manifests{}
	for text := range strings.SplitSeq(string(output(t, tool(t, "kubectl", "kustomize", folder))), "\n---\n") {
		var o object
		must(t, yaml.Unmarshal([]byte(text), &o))
		all[o.Kind+"/"+o.Metadata.Name] = o
	}
	return all
}

func (m manifests) podSpec() podSpec { return m["StatefulSet/weir"].Spec.Template.Spec }

// pod prepares a container as the kubelet would.
func (m manifests) pod(h host, name string) container {
	spec, env := m.podSpec().Containers[0], map[string]string{}
	for _, from := range spec.EnvFrom {
		maps.Copy(env, m["ConfigMap/"+from.ConfigMapRef.Name].Data)
	}
	fields := map[string]string{"metadata.name": name, "status.podIP": "127.0.0.1"}
	for _, variable := range spec.Env {
		value := variable.Value + fields[variable.ValueFrom.FieldRef["fieldPath"]]
		if variable.ValueFrom.SecretKeyRef.Name != "" {
			value = token
		}
		for earlier, text := range env {
			value = strings.ReplaceAll(value, "$("+earlier+")", text)
		}
		env[variable.Name] = value
	}
	c := h.container(env)
	for _, mount := range spec.VolumeMounts {
		for _, volume := range m.podSpec().Volumes {
			for file, text := range m["ConfigMap/"+volume.ConfigMap.Name].Data {
				if volume.Name == mount["name"] {
					c.mount(mount["mountPath"]+"/"+file, text)
				}
			}
		}
	}
	return c
}

func TestScalerWatchesTheJob(t *testing.T) {
	m := kustomize(t, "kubernetes/example")
	scaler := m["ScaledObject/weir"].Spec
	if target, found := m[scaler.ScaleTargetRef.Kind+"/"+scaler.ScaleTargetRef.Name]; !found || target.Spec.Replicas != 0 {
		t.Errorf("the scaler's target is missing, or has a fixed size: %v", scaler.ScaleTargetRef)
	}
	pod, trigger := m.pod(host{t: t}, "weir-0"), scaler.Triggers[0].Metadata
	if pod.env[trigger["bootstrapServersFromEnv"]] == "" {
		t.Errorf("the scaler finds no brokers: %v", trigger)
	}
	job, err := topology.Load(pod.root+pod.env["WEIR_JOB"], os.LookupEnv)
	must(t, err)
	if trigger["consumerGroup"] != job.Name || trigger["topic"] != job.Sources[0].Topic {
		t.Errorf("the scaler watches %v, and job %s reads %s", trigger, job.Name, job.Sources[0].Topic)
	}
}

func TestTheTLSComponentMovesProbesAndScrapesToHTTPS(t *testing.T) {
	text := string(output(t, tool(t, "kubectl", "kustomize", "kubernetes/example")))
	for _, pattern := range []string{
		`path: /healthz\s+port: http\s+scheme: HTTPS`, `path: /readyz\s+port: http\s+scheme: HTTPS`, `port: http\s+scheme: https`,
		`name: WEIR_HTTP_TLS_CERT_FILE\s+value: /etc/weir-tls/tls.crt`, `mountPath: /etc/weir-tls\s+name: tls`,
	} {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("nothing matches %s", pattern)
		}
	}
}

// TestRollingUpdateOfAChangedJob plays the StatefulSet's controller, which goes on only when a pod is ready.
func TestRollingUpdateOfAChangedJob(t *testing.T) {
	t.Parallel()
	m := kustomize(t, "kubernetes/base")
	h, spec := newHost(t), m.podSpec().Containers[0]
	background(t, h.container(nil).weir("traffic", "--rate=200"))

	var pods []container
	var stops []func()
	expect := func(pod container, path, pattern string) {
		t.Helper()
		await(t, func() error {
			body, err := get("http://"+pod.addr+path, token)
			if err == nil && !regexp.MustCompile("(?m)"+pattern).MatchString(body) {
				err = fmt.Errorf("%s of %s does not match %s", path, pod.env["WEIR_INSTANCE_ID"], pattern)
			}
			return err
		})
	}
	for i := range m["StatefulSet/weir"].Spec.Replicas {
		pods = append(pods, m.pod(h, fmt.Sprint("weir-", i)))
		stops = append(stops, background(t, pods[i].weir(spec.Args...)))
	}
	for _, pod := range pods {
		expect(pod, spec.Liveness.HTTPGet.Path, "ok")
		expect(pod, "/metrics", `^weir_records_read_total\S+ [1-9]`)
	}

	for i, pod := range slices.Backward(pods) {
		stops[i]()
		path := pod.env["WEIR_JOB"]
		pod.mount(path, strings.Replace(read(t, pod.root+path), "\nreports:\n", "\nreports:\n  added: {from: calls, by: [status], columns: {calls: count(*)}}\n", 1))
		background(t, pod.weir(spec.Args...))
		if i == len(pods)-1 {
			expect(pod, "/metrics", `^weir_inactive\S+ 1$`)
		}
		expect(pod, spec.Readiness.HTTPGet.Path, "ok")
	}
	for _, pod := range pods {
		expect(pod, "/metrics", `^weir_source_assigned_partitions\S+ 2$`)
		expect(pod, "/metrics", `^weir_inactive\S+ 0$`)
		expect(pod, "/metrics", `^weir_restore_lag_records\S+ 0$`)
		expect(pod, "/api/reports/added", `"status": ?200`) // from whichever pod has it
	}
}
