//! Claims that compare the recursive arm with other arms on the final families.

use rsilab_record::{ArmName, ArmRole, ArmSpec, Chain, FindingCode};

use super::claim::{Claim, Objection, REVIEW_HINT};
use super::context::ClaimContext;
use super::experiment::{Design, Experiment};
use super::gate::{Gate, late_reviews};
use super::retuned::LogicTest;
use super::unseen::Unseen;
use crate::contrasts::Contrast;
use crate::controls::has_standard_code;
use crate::generations::{Generation, Mechanism};
use crate::sides::Runs;
use crate::status::Status;

/// `overall_effect` must beat these as well as `frozen`. They need only the same caps.
const FURTHER_CONTROLS: [ArmRole; 3] = [ArmRole::NoInstall, ArmRole::Memory, ArmRole::FixedSearch];
/// How many of the scenario's own arms a gain names.
const MAX_OWN_ARMS: usize = 3;
const DEFAULT_ARMS_HINT: &str = "Run the default arms.";

impl ClaimContext<'_> {
    fn recursive_against(&self, other: ArmName, unseen: &Unseen) -> Option<Contrast> {
        let recursive = self.record.name_in_role(ArmRole::Recursive).filter(|recursive| *recursive != other)?;
        let contrast = self.contrast(recursive, Some(other))?;
        Some(if self.unassessed().is_some() { contrast } else { unseen.restrict(contrast, self.record.plan) })
    }

    fn runs_in_role(&self, role: ArmRole) -> Option<Runs<'_>> {
        Some(Runs::of_arm(self.record, self.record.name_in_role(role)?))
    }

    pub(super) fn overall_effect(&self) -> Claim {
        let unseen = Unseen::families(self.record);
        let arms = &self.record.plan.arms;
        let contrasts: Vec<Contrast> =
            arms.iter().filter_map(|arm| self.recursive_against(arm.name, &unseen)).collect();
        let claim = self.unassessed().unwrap_or_else(|| self.effect_over_controls(&contrasts, &unseen));
        claim.with_contrasts(contrasts)
    }

    fn effect_over_controls(&self, contrasts: &[Contrast], unseen: &Unseen) -> Claim {
        let plan = self.record.plan;
        let against = |role: ArmRole| {
            let name = self.record.name_in_role(role)?;
            contrasts.iter().find(|contrast| contrast.b == name.as_str())
        };
        let Some(primary) = against(ArmRole::Frozen) else {
            return Claim::new(Status::NotTested, "It takes both a recursive and a frozen arm.")
                .settled_by(DEFAULT_ARMS_HINT);
        };
        let mut claim = Claim::from_contrast(primary, unseen.noun, plan);
        if claim.status == Status::Supported {
            // They belong with the gain, which is so far the first reason.
            claim.reasons[0].extend(self.beside_own_arms(contrasts));
        }
        for contrast in FURTHER_CONTROLS.into_iter().filter_map(against) {
            claim = claim.with_further_control(contrast, unseen.noun, plan);
        }
        claim.reasons.push(match against(ArmRole::Reference) {
            Some(contrast) => contrast.to_string(),
            None => "No reference method ran beside it.".to_owned(),
        });
        let searchers =
            [ArmRole::NoInstall, ArmRole::FixedSearch].into_iter().filter_map(|role| self.runs_in_role(role));
        for idle in searchers.filter(|runs| !runs.have_tried(1)) {
            claim = claim.with_caveat(format!("{} tried no other program, so beating it shows little.", idle.name));
        }
        let memory = self.runs_in_role(ArmRole::Memory);
        if let Some(idle) = memory.filter(|runs| runs.all().all(|run| run.spent.queries + run.spent.tokens == 0)) {
            claim
                .reasons
                .push(format!("{} spent no query or token, so it shows nothing of what memory can do.", idle.name));
        }
        self.gate_arms(self.allowing_for_rare_families(claim, primary), ArmRole::Frozen, &FURTHER_CONTROLS)
    }

    /// A gain over a weak start says little if a search of the scenario's own does as well.
    fn beside_own_arms(&self, contrasts: &[Contrast]) -> Vec<String> {
        let own = self.record.plan.arms.iter().filter(|arm| arm.role == ArmRole::Other);
        let sentence = |ArmSpec { name, description, .. }: &ArmSpec| {
            let contrast = contrasts.iter().find(|contrast| contrast.b == name.as_str())?;
            let description = if description.is_empty() { String::new() } else { format!(" ({description})") };
            let (recursive, estimate) = (&contrast.a, contrast.estimate_in_words());
            Some(format!(" Beside it ran {name}{description}: {recursive} against {name} is {estimate}."))
        };
        own.filter(|arm| !arm.installs.is_empty()).filter_map(sentence).take(MAX_OWN_ARMS).collect()
    }

    pub(super) fn external_tuning(&self) -> Claim {
        let unseen = Unseen::families(self.record);
        let arm = self.record.name_in_role(ArmRole::ExternalTuning);
        let Some(contrast) = arm.and_then(|arm| self.recursive_against(arm, &unseen)) else {
            let step = "Run with `recursive` and `external-tuning` among the arms.";
            return Claim::new(Status::NotTested, "No fixed external optimiser was compared.").settled_by(step);
        };
        // A tuner that wastes its attempts is beaten by doing nothing, which is no merit of the revisions.
        let frozen = self.record.name_in_role(ArmRole::Frozen).and_then(|arm| self.recursive_against(arm, &unseen));
        let claim = self.unassessed().unwrap_or_else(|| {
            let claim = Claim::from_contrast(&contrast, unseen.noun, self.record.plan);
            let claim = match &frozen {
                Some(frozen) => claim.with_further_control(frozen, unseen.noun, self.record.plan),
                None => claim.with_caveat("No frozen arm shows that the revisions helped at all."),
            };
            let tuned =
                self.record.in_role(ArmRole::ExternalTuning).filter(|(_, lineage)| lineage.generations.len() > 1);
            let claim = match tuned.count() {
                0 => claim.with_caveat("The optimiser never changed the improver, so beating it shows little."),
                _ => claim,
            };
            self.gate_arms(self.allowing_for_rare_families(claim, &contrast), ArmRole::ExternalTuning, &[])
        });
        claim.with_contrasts([contrast].into_iter().chain(frozen).collect())
    }

    fn arms_against(&self, control: ArmRole) -> Option<Experiment<'_>> {
        let record = self.record;
        let (recursive, control) = record.name_in_role(ArmRole::Recursive).zip(record.name_in_role(control))?;
        Some(Experiment { record, design: Design::Arms { recursive, control }, unseen: Some(Unseen::families(record)) })
    }

    fn generations_that_acted(&self, lineage: u32) -> Vec<&Generation> {
        self.generations_of(lineage).iter().filter(|generation| generation.attempts > 0).collect()
    }

    pub(super) fn arm_follow_ups(&self) -> Vec<Chain> {
        let mut experiments =
            [ArmRole::Frozen, ArmRole::ExternalTuning].into_iter().filter_map(|it| self.arms_against(it));
        let Some(experiment) = experiments.find(Experiment::has_gain) else { return Vec::new() };
        LogicTest::new(&experiment, |lineage| self.generations_that_acted(lineage)).chains()
    }

    fn gate_arms(&self, claim: Claim, primary: ArmRole, others: &[ArmRole]) -> Claim {
        let Some(experiment) = self.arms_against(primary) else { return claim };
        let mechanisms = |late_reviews| {
            let furthest =
                |lineage| self.generations_that_acted(lineage).iter().map(|it| it.mechanism(late_reviews)).max();
            experiment.rows().map(|lineage| furthest(lineage).unwrap_or(Mechanism::Unchanged)).collect()
        };
        let logic = LogicTest::new(&experiment, |lineage| self.generations_that_acted(lineage));
        let (mut claim, objection) = logic.apply(claim);
        claim.reasons.extend(experiment.unseen.as_ref().and_then(Unseen::remark));
        let gate = Gate {
            experiment: &experiment,
            mechanisms: &mechanisms,
            is_reviewed: self.has_real_review(),
            mechanism_objection: self.without_recursion(claim.status).or(objection),
            control_objection: self.unsound_control(&[&[primary], others].concat(), claim.status == Status::Supported),
        };
        gate.apply(claim)
    }

    fn without_recursion(&self, status: Status) -> Option<Objection> {
        // A revision that wrecks the search gets nothing installed, and that is the harm.
        if status == Status::Harm {
            return None;
        }
        let reason = "No improver with a changed mechanism is shown to have got a later change installed.";
        match self.recursive_generations().map(|generation| generation.recursion(late_reviews(status))).max() {
            Some(Mechanism::Changed) => None,
            Some(Mechanism::Undecided) => Some(Objection::new(Status::Inconclusive, reason, REVIEW_HINT)),
            _ => Some(Objection::new(Status::NotSupported, reason, "More attempts after the revision.")),
        }
    }

    fn unsound_control(&self, roles: &[ArmRole], is_gain: bool) -> Option<Objection> {
        let plan = self.record.plan;
        let arms: Vec<&ArmSpec> = roles.iter().filter_map(|role| plan.arm_in_role(*role)).collect();
        // The `no-install` arm may test other improvers, wherever it keeps them.
        let mut may_not_test = arms.iter().filter(|arm| arm.role != ArmRole::NoInstall);
        if let Some(arm) = may_not_test.find(|arm| self.findings.has_in(FindingCode::UndeclaredCode, arm.name)) {
            let reason = format!("The {} control ran other improvers' code, so it is no control.", arm.name);
            let step = "An improver that runs no other improver unless ctx.editable holds \"improver\".";
            return Some(Objection::new(Status::NotSupported, reason, step));
        }
        if !is_gain {
            return None;
        }
        if let Some(arm) = arms.iter().find(|arm| !has_standard_code(arm)) {
            let reason = format!("The {} control is not a standard one, so beating it may show nothing.", arm.name);
            let step = "Report on the study with the rsilab that wrote it.";
            return Some(Objection::new(Status::Inconclusive, reason, step));
        }
        let missing: Vec<String> = roles.iter().filter(|role| !plan.has_role(**role)).map(ArmRole::to_string).collect();
        let reason = format!("A gain must also hold against controls that did not run: {}.", missing.join(", "));
        (!missing.is_empty()).then(|| Objection::new(Status::Inconclusive, reason, DEFAULT_ARMS_HINT))
    }
}
