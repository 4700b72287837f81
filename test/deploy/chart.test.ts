import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { scratchFile } from "../support/scratch.ts";
import { blockOf, CHART, has, rendered } from "./support.ts";

const LEAST = { bootstrapServer: "kafka:9092", image: { repository: "ballast" }, secret: { existingName: "mine" } };
const MOST = {
  ...LEAST,
  settings: { "heal.broker.failure.threshold.ms": 7_200_000, "exclude.topic.names": ["a", "b"], "disk.max.load": 0.8 },
  extraArgs: ["--window=22:00-06:00"],
  extraEnv: [{ name: "AWS_REGION", value: "eu-north-1" }],
  secret: { data: { "read-token": "r", "client.properties": "a=b\nc=d" }, commandConfigKey: "client.properties" },
  tlsSecretName: "certificate",
  serviceMonitor: { enabled: true, labels: { release: "prometheus" }, tlsConfig: { serverName: "balancer" } },
  serviceAccountName: "msk",
  podLabels: { team: "data" },
  podAnnotations: { note: "1" },
  podSecurityContext: { runAsUser: null, runAsGroup: null },
};

describe.runIf(has("helm"))("the Helm chart", () => {
  test("passes helm lint, with few values, many, and the manual's", () => {
    for (const values of [LEAST, MOST, blockOf("kubernetes.md", "bootstrapServer:")]) {
      const args = ["lint", "--strict", CHART, "--values", scratchFile("values.yaml", values)];
      const { status, stdout } = spawnSync("helm", args, { encoding: "utf8" });
      expect(status, stdout).toBe(0);
    }
    expect(parse(readFileSync(`${CHART}/Chart.yaml`, "utf8")).appVersion).toBe(manifest.version);
  });

  test("runs two pods that are not root, write nothing, and are probed and selected", () => {
    const { Deployment, Service, PodDisruptionBudget, ...others } = rendered(LEAST);
    const { metadata, spec: pod } = Deployment.spec.template;
    const probe = { httpGet: { path: "/healthz", port: "http", scheme: "HTTP" } };
    expect([Deployment.spec.replicas, pod.securityContext.runAsNonRoot, others]).toEqual([2, true, {}]);
    expect(pod.containers).toMatchObject([
      {
        image: `ballast:${manifest.version}`,
        ports: [{ name: "http", containerPort: 8090 }],
        livenessProbe: probe,
        readinessProbe: probe,
        securityContext: { readOnlyRootFilesystem: true },
        env: ["read-token", "token", "notify-url"].map((key) => ({
          valueFrom: { secretKeyRef: { name: "mine", key } },
        })),
      },
    ]);
    const selectors = [Deployment, PodDisruptionBudget].map(({ spec }) => spec.selector.matchLabels);
    expect([...selectors, Service.spec.selector]).toEqual(Array(3).fill(metadata.labels));
  });

  test("passes settings on as written, keeps secrets in the Secret, and gives Prometheus the read-only token", () => {
    const { Deployment, Secret, Service, ServiceMonitor } = rendered(MOST);
    const { containers, securityContext } = Deployment.spec.template.spec;
    expect(containers[0].args.slice(3)).toEqual([
      "--command-config=/etc/kafka-balancer/secret/client.properties",
      "--tls-cert=/etc/kafka-balancer/tls/tls.crt",
      "--tls-key=/etc/kafka-balancer/tls/tls.key",
      "--override=confluent.balancer.enable=true",
      "--override=disk.max.load=0.8",
      "--override=exclude.topic.names=a,b",
      "--override=heal.broker.failure.threshold.ms=7200000",
      "--window=22:00-06:00",
    ]);
    expect([containers[0].livenessProbe.httpGet.scheme, securityContext.runAsUser]).toEqual(["HTTPS", undefined]);
    expect(atob(Secret.data["client.properties"])).toBe("a=b\nc=d");
    expect(Service.metadata.labels).toMatchObject(ServiceMonitor.spec.selector.matchLabels);
    expect(ServiceMonitor).toMatchObject({
      metadata: { labels: { release: "prometheus" } },
      spec: {
        endpoints: [
          {
            port: Service.spec.ports[0].name,
            scheme: "https",
            authorization: { credentials: { name: Secret.metadata.name, key: "read-token" } },
            relabelings: [{ targetLabel: "job", replacement: "kafka/prod-kafka-balancer" }],
          },
        ],
      },
    });
    const changed = rendered({ ...MOST, secret: { data: { "read-token": "another" } } });
    expect(changed.Deployment.spec.template.metadata).not.toEqual(Deployment.spec.template.metadata);
  });

  test.for([
    [{ bootstrapServer: "" }, "Set bootstrapServer"],
    [{ image: { repository: "" } }, "Set image.repository"],
    [{ secret: { data: { token: "t" } } }, "secret.data.read-token"],
    [{ secret: { existingName: "mine", data: { token: "t" } } }, "not both"],
    [{ secret: { data: { "read-token": "r" }, commandConfigKey: "absent" } }, "must name a key"],
    [{ enabled: false }, "switches nothing off"],
    [{ extraArg: ["--dry-run"] }, "extraArg"],
    [{ settings: { confluent: { enable: false } } }, "settings"],
  ] as const)("refuses %j", ([values, words]) => {
    expect(() => rendered({ ...LEAST, ...values })).toThrow(words);
  });
});

test.runIf(has("actionlint"))("the manual's GitHub Actions workflow passes actionlint", () => {
  const input = blockOf("github-actions.md", "pull_request:");
  const { status, stdout } = spawnSync("actionlint", ["-"], { input, encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});
