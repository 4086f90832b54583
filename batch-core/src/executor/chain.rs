//! The processors of a pipeline, as one stage.

use super::ProcessorStage;
use super::batch::{BatchInfo, Items, Spill};
use super::position::States;
use super::work::Work;
use crate::Result;
use crate::item::{Context, Description, Effects, Processor};
use crate::policy::Allowance;

/// What the executor needs to know of the processors, taken together.
pub struct ChainTraits {
    pub(super) length: usize,
    pub(super) effects: Effects,
    pub(super) has_state: bool,
    pub(super) allowances: Vec<Allowance>,
}

/// No processor, or a chain followed by one more.
pub trait Chain<In>: Sync {
    /// What the last processor makes.
    type Out: Send + 'static;

    #[doc(hidden)]
    fn describe() -> Vec<Description>
    where
        Self: Sized;
    #[doc(hidden)]
    fn traits(&self) -> ChainTraits;
    #[doc(hidden)]
    fn restore(&self, states: &States, context: &Context<'_>) -> Result<()>;
    #[doc(hidden)]
    fn save(&self) -> Result<States>;
    #[doc(hidden)]
    fn run(
        &self,
        items: Items<In>,
        info: &mut BatchInfo,
        work: &Work<'_>,
        spill: &mut Spill<'_, Self::Out>,
    ) -> Items<Self::Out>;
}

impl<T: Send + 'static> Chain<T> for () {
    type Out = T;

    fn describe() -> Vec<Description> {
        Vec::new()
    }

    fn traits(&self) -> ChainTraits {
        ChainTraits { length: 0, effects: Effects::Pure, has_state: false, allowances: Vec::new() }
    }

    fn restore(&self, _: &States, _: &Context<'_>) -> Result<()> {
        Ok(())
    }

    fn save(&self) -> Result<States> {
        Ok(States::new())
    }

    fn run(
        &self,
        items: Items<T>,
        _: &mut BatchInfo,
        _: &Work<'_>,
        _: &mut Spill<'_, T>,
    ) -> Items<T> {
        items
    }
}

/// The chain `C`, whose items of type `T` go on to the processor `P`.
pub struct Then<C, P: Processor<T>, T> {
    pub(crate) before: C,
    pub(crate) last: ProcessorStage<P, T>,
}

impl<In, C: Chain<In, Out = T>, P: Processor<T>, T: Send + 'static> Chain<In> for Then<C, P, T> {
    type Out = P::Out;

    fn describe() -> Vec<Description> {
        let mut stages = C::describe();
        stages.push(P::describe());
        stages
    }

    fn traits(&self) -> ChainTraits {
        let mut traits = self.before.traits();
        traits.length += 1;
        traits.effects = traits.effects.max(ProcessorStage::<P, T>::EFFECTS);
        traits.has_state |= ProcessorStage::<P, T>::HAS_STATE;
        traits.allowances.extend(self.last.policy.allowances());
        traits
    }

    fn restore(&self, states: &States, context: &Context<'_>) -> Result<()> {
        self.before.restore(states, context)?;
        self.last.restore(states, context)
    }

    fn save(&self) -> Result<States> {
        let mut states = self.before.save()?;
        self.last.save(&mut states)?;
        Ok(states)
    }

    fn run(
        &self,
        items: Items<In>,
        info: &mut BatchInfo,
        work: &Work<'_>,
        spill: &mut Spill<'_, P::Out>,
    ) -> Items<P::Out> {
        let rest = self.before.run(items, info, work, &mut |part, info| {
            let made = self.last.run(part, info, work, spill);
            spill(made, info)
        });
        self.last.run(rest, info, work, spill)
    }
}
