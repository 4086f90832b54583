//! The calls of steps in a job and its nested jobs, and how each stands to another.

use std::cell::OnceCell;

use xxhash_rust::xxh3::xxh3_64;

use super::names::is_within;
use crate::flow::graph::Graph;
use crate::flow::{JobDefinition, Node, Unit};
use crate::repository::StoredSite;

/// A call of a step, or a pause.
pub(super) struct CallSite {
    pub unit: Unit,
    /// Every route from here ends in failure.
    pub failing: bool,
    pub stored: StoredSite,
    /// What it lies in, the outermost first.
    blocks: Vec<Block>,
}

#[derive(Clone, Copy, PartialEq)]
struct Block {
    /// Shared by the arms of one branch, and by the members of one `split`.
    id: usize,
    kind: BlockKind,
}

#[derive(Clone, Copy, PartialEq)]
enum BlockKind {
    /// `may_leave` says that it has a `break`, a `continue` or an early `return Ok`.
    For {
        may_leave: bool,
    },
    Job {
        may_leave: bool,
    },
    Partition,
    Arm(usize),
    SplitMember(usize),
}

impl Block {
    fn is_list(&self) -> bool {
        matches!(self.kind, BlockKind::For { .. } | BlockKind::Partition)
    }

    /// Whether a run that enters it may still pass over a call within it.
    fn is_conditional(&self) -> bool {
        matches!(
            self.kind,
            BlockKind::Arm(_)
                | BlockKind::For { may_leave: true }
                | BlockKind::Job { may_leave: true }
        )
    }
}

impl CallSite {
    pub fn name(&self) -> &str {
        &self.stored.site
    }

    /// The number of lists around it.
    pub fn depth(&self) -> usize {
        self.lists().count()
    }

    /// Whether no round of the list at this depth makes this call in another's stead: the rounds are
    /// partitions, or each makes the call unless it fails first.
    pub fn is_once_per_round(&self, depth: usize) -> bool {
        let list = self.lists().nth(depth);
        let mut within = self.blocks.iter().skip_while(|block| Some(*block) != list);
        list.is_some_and(|list| list.kind == BlockKind::Partition)
            || !within.any(Block::is_conditional)
    }

    /// Whether it lies in no branch or list that `other` does not lie in.
    pub fn is_on_every_route_of(&self, other: &Self) -> bool {
        let mut own = self.blocks.iter().filter(|block| !other.blocks.contains(block));
        !own.any(|block| block.is_conditional() || block.is_list())
    }

    /// The same, and no `break`, `continue` or `return Ok` can lead past it either.
    pub fn is_sure_to_follow(&self, other: &Self) -> bool {
        let is_left = |it: &Block| it.is_conditional() && !matches!(it.kind, BlockKind::Arm(_));
        self.is_on_every_route_of(other) && !self.blocks.iter().any(is_left)
    }

    fn lists(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| block.is_list())
    }
}

/// When a site runs, seen from another in the same round.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Earlier,
    Same,
    Later,
    /// In another member of a `split`.
    Beside,
    /// In another arm of a branch.
    Instead,
}

/// In the order of the source.
pub(super) struct Sites {
    pub all: Vec<CallSite>,
    root: Unit,
    /// For each site, which sites may run with or after it. Only a restart needs it.
    reachable: Vec<OnceCell<Vec<bool>>>,
    graph: OnceCell<Graph>,
}

impl Sites {
    /// `execution` is taken as the first to know each site, until an earlier outline says otherwise.
    pub fn of(root: Unit, execution: u64) -> Self {
        let mut walk = Walk { sites: Vec::new(), blocks: 0, execution };
        walk.call(root, &Prefix::default(), matches!(root, Unit::Job(_)));
        let reachable = vec![OnceCell::new(); walk.sites.len()];
        Self { all: walk.sites, root, reachable, graph: OnceCell::new() }
    }

    pub fn find(&self, site: &str) -> Option<usize> {
        self.all.iter().position(|found| found.name() == site)
    }

    /// The site of this name, or those in the nested job of this name.
    pub fn within(&self, name: &str) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(move |site| is_within(self.all[*site].name(), name))
    }

    /// The sites in the list that is around `site` at this depth.
    pub fn in_list(&self, site: usize, depth: usize) -> Vec<usize> {
        let list = |site: usize| self.all[site].lists().nth(depth);
        (0..self.all.len()).filter(|other| list(*other) == list(site)).collect()
    }

    /// The number of lists that are around both, and when `site` runs, seen from `from`.
    pub fn compare(&self, site: usize, from: usize) -> (usize, Order) {
        let mut lists = 0;
        for (own, other) in self.all[site].blocks.iter().zip(&self.all[from].blocks) {
            match own.kind {
                _ if own == other => lists += usize::from(own.is_list()),
                BlockKind::Arm(_) if own.id == other.id => return (lists, Order::Instead),
                BlockKind::SplitMember(_) if own.id == other.id => return (lists, Order::Beside),
                _ => break,
            }
        }
        let order = match site.cmp(&from) {
            std::cmp::Ordering::Less => Order::Earlier,
            std::cmp::Ordering::Equal => Order::Same,
            std::cmp::Ordering::Greater => Order::Later,
        };
        (lists, order)
    }

    /// Whether `site` may run with or after `from`, in any round.
    pub fn is_reachable(&self, site: usize, from: usize) -> bool {
        let Unit::Job(job) = self.root else { return true };
        let reachable = self.reachable[from].get_or_init(|| {
            let ahead = self.graph.get_or_init(|| Graph::of(job)).sites_from(self.all[from].name());
            self.all.iter().map(|site| ahead.contains(site.name())).collect()
        });
        reachable[site]
    }

    /// Whether no round can run both.
    pub fn are_alternatives(&self, one: usize, other: usize) -> bool {
        self.compare(one, other).1 == Order::Instead
            || !self.is_reachable(one, other) && !self.is_reachable(other, one)
    }
}

/// Where the walk is. Each text grows on the way in.
#[derive(Clone, Default)]
struct Prefix {
    site: String,
    shape: String,
    text: String,
    context: String,
    failing: bool,
    blocks: Vec<Block>,
}

impl Prefix {
    fn within(&self, id: usize, kind: BlockKind, context: &str) -> Self {
        let (mut inner, block) = (self.clone(), Block { id, kind });
        inner.blocks.push(block);
        inner.context = format!("{}{context}\n", self.context);
        if block.is_list() {
            inner.shape.push_str("[]");
        }
        inner
    }
}

struct Walk {
    sites: Vec<CallSite>,
    blocks: usize,
    execution: u64,
}

impl Walk {
    fn call(&mut self, unit: Unit, at: &Prefix, is_root_job: bool) {
        let Unit::Job(job) = unit else {
            let stored = StoredSite {
                site: if at.site.is_empty() { unit.name().to_owned() } else { at.site.clone() },
                shape: at.shape.clone(),
                text: xxh3_64(at.text.as_bytes()),
                context: xxh3_64(at.context.as_bytes()),
                reruns: matches!(unit, Unit::Step(step) if step.rerun),
                since: self.execution,
            };
            let (failing, blocks) = (at.failing, at.blocks.clone());
            return self.sites.push(CallSite { unit, failing, stored, blocks });
        };
        let mut inner =
            at.within(self.new_id(), BlockKind::Job { may_leave: leaves(job.nodes) }, "");
        if !is_root_job {
            inner.site.push('/');
            inner.shape.push('/');
        }
        self.nodes(job, job.nodes, &inner);
    }

    fn site(&mut self, job: &JobDefinition, index: usize, at: &Prefix) {
        let site = &job.sites[index];
        let at = Prefix {
            site: format!("{}{}", at.site, job.site_name(index)),
            shape: format!("{}{}", at.shape, site.unit.name()),
            text: format!("{}{}\n", at.text, site.text),
            failing: at.failing || site.failing,
            ..at.clone()
        };
        self.call(site.unit, &at, false);
    }

    fn nodes(&mut self, job: &JobDefinition, nodes: &[Node], at: &Prefix) {
        for node in nodes {
            let id = self.new_id();
            match node {
                Node::Call { site } => self.site(job, *site, at),
                Node::Partition { site, list } => {
                    self.site(job, *site, &at.within(id, BlockKind::Partition, list));
                }
                Node::Split { sites } => {
                    for site in *sites {
                        self.site(job, *site, &at.within(id, BlockKind::SplitMember(*site), ""));
                    }
                }
                Node::Each { list, body } => {
                    let kind = BlockKind::For { may_leave: leaves(body) };
                    self.nodes(job, body, &at.within(id, kind, list));
                }
                Node::Branch { subject, arms } => {
                    for (number, arm) in arms.iter().enumerate() {
                        let context = format!("{subject}\n{}", arm.label);
                        self.nodes(
                            job,
                            arm.nodes,
                            &at.within(id, BlockKind::Arm(number), &context),
                        );
                    }
                }
                Node::Break { .. } | Node::Continue { .. } | Node::End | Node::Fail => {}
            }
        }
    }

    fn new_id(&mut self) -> usize {
        self.blocks += 1;
        self.blocks
    }
}

fn leaves(nodes: &[Node]) -> bool {
    let is_exit = |it| matches!(it, &Node::Break { .. } | Node::Continue { .. } | Node::End);
    Node::flatten(nodes).into_iter().any(is_exit)
}
