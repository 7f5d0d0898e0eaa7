//! A typed expression, and the list of integers that stands for it in a call.

use gemcut_abi::GEMCUT_NODE_LENGTH;
use gemcut_runtime::{DType, DeviceInfo, Error, Result, Scalar};

use crate::instruction::{Domain, Instruction};

const MAX_NODES: usize = 1024;

/// One step of an [`Expression`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// What it computes.
    pub instruction: Instruction,
    /// That of its value.
    pub dtype: DType,
    pub(crate) fields: [i64; 3],
}

impl Node {
    /// The earlier nodes that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = usize> + use<> {
        self.fields.into_iter().take(self.instruction.arity()).map(|node| node as usize)
    }

    /// The number of the operand that it loads and converts, if that is what it does.
    pub fn operand(&self) -> Option<usize> {
        (self.instruction == Instruction::Operand).then_some(self.fields[0] as usize)
    }

    /// Its value before rounding to the dtype, if it is a constant.
    pub fn constant(&self) -> Option<Scalar> {
        let [bits, ..] = self.fields;
        let value = if self.dtype.is_float() { Scalar::Float(f64::from_bits(bits as u64)) } else { Scalar::Int(bits) };
        (self.instruction == Instruction::Constant).then_some(value)
    }

    /// For each of `nodes` up to `result`, whether that reads it or is it.
    pub fn needed_by(nodes: &[Self], result: usize) -> Vec<bool> {
        let mut is_needed = vec![false; result + 1];
        is_needed[result] = true;
        for position in (0..=result).rev() {
            if is_needed[position] {
                nodes[position].inputs().for_each(|input| is_needed[input] = true);
            }
        }
        is_needed
    }

    fn follows(&self, earlier: &[Self]) -> bool {
        let dtypes = self.inputs().map(|node| Some(earlier.get(node)?.dtype)).collect::<Option<Vec<_>>>();
        let Some(dtypes) = dtypes else { return false };
        match (self.instruction, self.instruction.domain()) {
            (Instruction::Cast, _) => true,
            (Instruction::Operand, _) => self.fields[0] >= 0,
            (Instruction::Select, _) => dtypes == [DType::Bool, self.dtype, self.dtype],
            (_, Domain::Comparison) => {
                self.dtype == DType::Bool && dtypes[0] == dtypes[1] && Domain::Numbers.admits(dtypes[0])
            }
            (_, domain) => domain.admits(self.dtype) && dtypes.iter().all(|&dtype| dtype == self.dtype),
        }
    }
}

/// What the op `evaluate` makes of one element of each operand. Each node reads only earlier ones, and the last is the result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression(pub(crate) Vec<Node>);

impl Expression {
    /// Checks the argument `expression`.
    pub fn decode(integers: &[i64]) -> Result<Self> {
        let invalid = |problem: String| Error::invalid("expression", problem);
        let (given, rest) = integers.as_chunks::<GEMCUT_NODE_LENGTH>();
        if !rest.is_empty() || !(1..=MAX_NODES).contains(&given.len()) {
            return Err(invalid(format!(
                "must be 1 to {MAX_NODES} nodes of 5 integers each, got {} integers",
                integers.len()
            )));
        }
        let mut nodes = Vec::new();
        for (position, &[code, dtype, a, b, c]) in given.iter().enumerate() {
            let known =
                Instruction::ALL.iter().find(|&&known| known as i64 == code).zip(DType::ALL.get(dtype as usize));
            let node = known.map(|(&instruction, &dtype)| Node { instruction, dtype, fields: [a, b, c] });
            let problem =
                "an unknown instruction or dtype, or inputs that are not earlier nodes of the dtypes that it takes";
            let node = node.filter(|node| node.follows(&nodes));
            nodes.push(node.ok_or_else(|| invalid(format!("has, in node {position}, {problem}")))?);
        }
        Ok(Self(nodes))
    }

    /// As an argument.
    pub fn encode(&self) -> Vec<i64> {
        self.0
            .iter()
            .flat_map(|node| [node.instruction as i64, node.dtype as i64].into_iter().chain(node.fields))
            .collect()
    }

    /// In order.
    pub fn nodes(&self) -> &[Node] {
        &self.0
    }

    /// Declines a device that has no f64, if a node has.
    pub fn check_device(&self, device: &DeviceInfo) -> Result<()> {
        let lacking = self.0.iter().find(|node| node.dtype == DType::F64 && !device.runs(DType::F64));
        lacking.map_or(Ok(()), |_| Err(Error::unsupported("the expression computes in f64, which the device lacks")))
    }

    /// That of the result.
    pub fn dtype(&self) -> DType {
        self.0[self.0.len() - 1].dtype
    }
}
