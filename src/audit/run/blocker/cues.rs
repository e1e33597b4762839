//! The wording that shows what would clear a blocker.
//!
//! [`super::wording`] says how the phrases are written.

use super::BlockerKind::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// A word that is usual for the kind, and also occurs in others.
    Weak = 1,
    /// It says what is wanted, such as a measurement, or whose fact it is.
    Strong = 3,
    /// It states the kind outright.
    Explicit = 7,
}

#[rustfmt::skip]
pub const CUES: &[(BlockerKind, Strength, &[&str])] = &[
    (Promotion, Strength::Explicit, &[
        "(trusted|evidence|parent side) promotion|artifact promotion (is|was|could|cannot|copies|failed|unavailable)|no ~promotion|promotion (of|refused|failed|was|is)|out of scratch",
        "(not|never) (be |been )?promoted",
    ]),
    (Budget, Strength::Explicit, &[
        "(agent|validation|verifier|invocation|audit s|run s) budget|agent invocation*",
        "budget (was |is )?(exhausted|ran out|spent|used up)|out of budget",
    ]),
    // The audit had no safe way to run anything.
    (Sandbox, Strength::Explicit, &[
        "(no|without|lacks?|lacking|missing|absence of|sem|sin|tidak ada) ~(sandbox|bwrap|bubblewrap|isolated runner)",
        "(no|lacks?) (docker|container (runtime|engine)|network isolation)|os enforced",
        "(sandbox*|namespaces?|unshare|bwrap|docker) ~(unavailable|not available|refused|denied|not permitted)",
        "sandbox* (s|could not|cannot|has no|lacks|does not)|(not|cannot) (be )?enforce* ~(limit*|isolat*|required|here)",
        "(cannot|could not) be enforced|could be enforced",
        "source only (run|audit|review|pass|policy|mode)",
        "(no|nothing) ~(was|were|be|is) (executed|run)|not executed|execution (is|was) ~(prohibited|forbidden|blocked|allowed|permitted)",
    ]),
    // Something has to be run, observed or measured.
    (Sandbox, Strength::Strong, &[
        "(not|never|nor|cannot|nothing|no) ~(executed|run|exercised|measured|reproduced|demonstrated|tested|timed|triggered|benchmarked|profiled)",
        "(not|never|nor) (been |be |yet |directly )?observed|(neither|no) ~(was|were) observed|unmeasured|untested|can (be )?run here",
        "(needs?|requires?|required|takes|must|has to|have to|without|only|by|no|pending|awaits?) ~(running|executing|execution|exercising|measur*|reproduc*|benchmark*|profiling|fixture|harness|experiment|poc|proof of concept)",
        "(runtime|dynamic|local|bounded|empirical|live) ~(observation|verification|validation|confirmation|measurement|reproduction|test|testing|run|evidence|fixture|harness|proof)",
        "(local|running|disposable|test) (copy|instance|database|server|build|stack)|(load|stress|integration|unit|concurrency|timing) test",
        "(needs?|requires?) ~(live|real|running) (daemon|docker|database|postgres*|mysql|redis|server|process|backend|instance|app*|service)",
        "(needs?|requires?|no) ~(local|runtime|dynamic) check|not available (here|in this (environment|run|audit))|runtime (\\w+ ){0,2}facts?",
        "(be|been) (seen|shown|observed|confirmed|verified|checked|established) ~(at runtime|locally by|in a test)",
        "execut(ar|ad[oa])|ejecut(ar|ad[oa])|dijalankan|executer|ausgefuhrt",
    ]),
    (Sandbox, Strength::Weak, &[
        "source only|target code|races?|racing|parallel|interleav*|overlap*|concurren*|timing|throughput|footprint|latency|how fast|peak|at run ?time",
    ]),
    // A tool or a dependency is not there.
    (Toolchain, Strength::Explicit, &[
        "node modules ~(absent|missing|empty|not|unavailable)|(no|without|absent|missing|empty) node modules",
        "(module|package|dependency|cargo|npm|pip|maven|gradle|nuget) cache|no ~(venv|virtualenv)",
        "not (installed|vendored|cached)|uninstalled dependenc*|no ~(is|are|was|were) installed|on path",
        "(not|no) ~(available|present) (locally|offline)|unavailable (locally|offline)",
        "(no|without|lacks?|missing|needs a) ~(compiler|toolchain|interpreter|sdk|jdk|xcode)",
        "no (\\w+ )?(browser|emulator|simulator)|no \\w+ (runtime|binary) (is|was|on|here|exists)",
        "(compiler|toolchain|interpreter|sdk|jdk|dependenc*|packages?|librar*|browser|emulator|simulator) (is |are |was |were )?(absent|missing|unavailable|not available|not present)",
        "(does not|cannot|could not|fails? to) (be )?(build|compile|compiled|imported|installed|fetched)",
    ]),
    (Toolchain, Strength::Strong, &[
        "(install*|fetch*|download*) ~(prohibited|forbidden|not allowed|not permitted)|(cannot|could not) be built",
        "(library|dependency|framework|package|fork|crate|module)( s)? (source|code|internals|implementation)",
        "needs? ~(real|headless) browser",
    ]),
    (Toolchain, Strength::Weak, &["dependenc*|pinned|librar*|fork|crate|compiler|toolchain"]),
    // A fact about the system as its owner runs it.
    (Deployment, Strength::Explicit, &[
        "(deployment|deploy time|production|operational|infrastructure|hosting|console|configuration) ~(facts?|state|question)",
        "facts? (about|of) the deploy*|owner (observ*|can (see|say|tell|confirm|check))|only the (\\w+ )?(owner|operator)",
        "(whether|if|which|what|how) ~(production|prod|deployed|deployments?|live|hosted|staging)",
        "depends? on ~(deploy*|production|hosting|infrastructure)",
    ]),
    (Deployment, Strength::Strong, &[
        "deploy*|production|prod|staging|hosted|hosting|infrastructure|topology|producao|produccion|implantacao|despliegue",
        "cdn|waf|iam|load balancer|reverse proxy|firewall|egress|ingress|dns|at the edge|branch protection|dashboard",
        "(owner|operator|account|organi[sz]ation|team|company) s|(whether|if) (the|an|any) (owner|operator|admin*|team|account)",
        "live (\\w+ )?(values?|config*|settings?|hosts?|site|system|data|env*|rules?|keys?|accounts?|project)",
        "(token|key|credential|secret|role)( s)? ~(scopes?|permissions|rotated|revoked|still valid)|(scope|reach|permissions) of ~(token|key|credential|role)",
        "(whether|if) ~(envvar|flag|variable|setting|option) ~(set|enabled|configured|on)|(is|are) (set|enabled|configured|in effect|turned on|exposed)",
        "(whether|if) the (remote|server|host|bucket|cluster|site) (still|is|has)|not visible (in|from) (the )?source|not source visible",
    ]),
    (Deployment, Strength::Weak, &[
        "(not|outside|cannot) ~(source|repo|repository)|not visible|not source observable|source does not",
        "proxy|gateway|settings?|config*|operators?|envvar|environment variables?|console|network|tenants?|quota|plan|polic(y|ies)|server side|reachable",
    ]),
    // A third party, an intent, a precondition of the attack, or reading that was left undone.
    (Other, Strength::Explicit, &[
        "third party|(provider|vendor|upstream|registry|platform|host|external) (side )?(fact|behaviou?r|semantics)|facts? about the (registry|provider|vendor)",
        "(product|owner|owner s|business|design|policy) (decision|choice|intent)|(is|are|was) (intended|intentional|meant|deliberate)|by design|trade off",
        "(did not|not) (finish|exhaustively|fully (read|trace*|review*))|not (been )?(traced|reviewed)",
        "no (way|path|route|caller|entry ?point) ~(found|established|identified)",
    ]),
    (Other, Strength::Strong, &[
        "victim*|(hostile|malicious|compromised) \\w+|social engineering|phishing|threat model|precondition|prerequisite|pre requisito|comprometi*",
        "(needs?|requires?|takes) ~(attacker|person|human|stolen|user interaction)|attacker (must|needs|has to|who)",
        "provider s|vendor|upstream|(whether|how) (the|a|any) (\\w+ )?(provider|model|llm|client|browser)s?|package index|public registry",
        "(each|which|their|user s|users) ~(terminal|program|client|browser|device|viewer|editor)s?",
        "(which|what|how) ~(users|staff|customers|people|visitors|recipients) (use|run|have|open)",
        "intend*|intent|unclear|semantics|undocumented|not (stated|documented|specified)|(was|were) not (read|accessible)|model (compliance|behaviou?r)|comportamento|comportamiento",
        "behaviou?r ~(not in|outside) the (repo|repository|source)",
    ]),
    (Other, Strength::Weak, &["provider|behaviou?r|honou?rs?|documentation|contract|attacker|(not observable|cannot be observed)"]),
];
