"""CleanRL-style PyTorch loops on Gymnasium's CartPole. Import this only if torch is installed."""

import copy
import functools
import itertools
import random

import gymnasium
import numpy as np
import torch
from torch import nn

from benchmarks.peers import neural_settings as settings
from benchmarks.peers.process_pool import distribute_runs


def dqn(
    runs, steps, learning_starts=settings.LEARNING_STARTS, anneal_steps=settings.DQN_ANNEAL_STEPS
):
    """Return the mean return [runs] of DQN, with ε annealed over `anneal_steps` steps."""
    train = functools.partial(_train_dqn, steps, learning_starts, anneal_steps)
    return distribute_runs(functools.partial(_train_seeds, train), runs)


def streaming_q(runs, steps, anneal_steps=settings.STREAMING_ANNEAL_STEPS):
    """Return the mean return [runs] of streaming Q(λ), with ε annealed over `anneal_steps`."""
    train = functools.partial(_train_streaming_q, steps, anneal_steps)
    return distribute_runs(functools.partial(_train_seeds, train), runs)


def _train_seeds(train, seeds):
    torch.set_num_threads(1)
    scores = []
    for seed in seeds.tolist():
        random.seed(seed)
        torch.manual_seed(seed)
        lengths = np.array(train(gymnasium.make("CartPole-v1"), seed))
        scores.append(lengths @ lengths / lengths.sum())  # an episode's return is its length
    return scores


def _create_network(layer_sizes, create_activation):
    layers = []
    for fan_in, fan_out in itertools.pairwise(layer_sizes):
        layers += [nn.Linear(fan_in, fan_out), create_activation(fan_out)]
    return nn.Sequential(*layers[:-1])


def _should_explore(step, final_epsilon, anneal_steps):
    return random.random() < max(1 + (final_epsilon - 1) * step / anneal_steps, final_epsilon)


def _train_dqn(steps, learning_starts, anneal_steps, env, seed):
    """Return the length of each episode."""
    network = _create_network(settings.DQN_LAYER_SIZES, lambda _: nn.ReLU())
    target_network, rng = copy.deepcopy(network), np.random.default_rng(seed)
    optimizer = torch.optim.Adam(network.parameters(), settings.LEARNING_RATE)
    size = settings.BUFFER_SIZE
    observations, next_observations = np.zeros((2, size, 4), np.float32)
    actions, (rewards, discounts) = np.zeros((size, 1), np.int64), np.zeros((2, size), np.float32)
    buffer = observations, actions, rewards, discounts, next_observations

    observation, lengths = env.reset(seed=seed)[0], [0]
    for step in range(steps):
        if _should_explore(step, settings.DQN_FINAL_EPSILON, anneal_steps):
            action = random.randrange(2)
        else:
            with torch.no_grad():
                action = network(torch.from_numpy(observation)).argmax().item()
        next_observation, reward, terminated, truncated, _ = env.step(action)
        row = observation, action, reward, settings.GAMMA * (not terminated), next_observation
        for column, value in zip(buffer, row, strict=True):
            column[step % size] = value
        observation = next_observation
        lengths[-1] += 1
        if terminated or truncated:
            observation = env.reset()[0]
            lengths.append(0)

        step_count = step + 1
        if step_count >= learning_starts and step_count % settings.UPDATE_PERIOD == 0:
            indices = rng.integers(min(step_count, size), size=settings.BATCH_SIZE)
            x, a, r, discount, next_x = (torch.from_numpy(column[indices]) for column in buffer)
            with torch.no_grad():
                target = r + discount * target_network(next_x).amax(1)
            loss = nn.functional.mse_loss(network(x).gather(1, a).squeeze(1), target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if step_count % settings.TARGET_UPDATE_PERIOD == 0:
            target_network.load_state_dict(network.state_dict())
    return lengths


class _RunningMoments:
    """Welford's algorithm. The standard deviation is 1 until there are two samples."""

    def __init__(self):
        self.count, self.mean, self.squared_deviations, self.sd = 0, 0.0, 0.0, 1.0

    def update(self, value):
        self.count += 1
        deviation = value - self.mean
        self.mean = self.mean + deviation / self.count
        self.squared_deviations = self.squared_deviations + deviation * (value - self.mean)
        if self.count > 1:
            self.sd = (self.squared_deviations / (self.count - 1) + 1e-8) ** 0.5


def _create_sparse_network():
    network = _create_network(
        settings.STREAMING_LAYER_SIZES,
        lambda size: nn.Sequential(nn.LayerNorm(size, elementwise_affine=False), nn.LeakyReLU()),
    )
    with torch.no_grad():
        for layer in network[::2]:
            ranks = torch.rand(layer.weight.shape).argsort(1)
            # nn.Linear's weights already are uniform within ±1/√fan_in.
            layer.weight.mul_(ranks < settings.count_nonzero_inputs(layer.in_features))
            layer.bias.zero_()
    return network


def _train_streaming_q(steps, anneal_steps, env, seed):
    """Return the length of each episode."""
    network = _create_sparse_network()
    parameters = list(network.parameters())
    traces = [torch.zeros_like(parameter) for parameter in parameters]
    observation_moments, reward_moments, reward_trace = _RunningMoments(), _RunningMoments(), 0.0

    def normalize(observation):
        observation_moments.update(observation)
        return torch.from_numpy((observation - observation_moments.mean) / observation_moments.sd)

    x, lengths = normalize(env.reset(seed=seed)[0]), [0]
    for step in range(steps):
        values = network(x)
        action = greedy_action = values.argmax().item()
        if _should_explore(step, settings.STREAMING_FINAL_EPSILON, anneal_steps):
            action = random.randrange(2)
        observation, reward, terminated, truncated, _ = env.step(action)
        x, reward_trace = normalize(observation), settings.GAMMA * reward_trace + reward
        reward_moments.update(reward_trace)
        gradients = torch.autograd.grad(values[action], parameters)

        with torch.no_grad():
            next_value = 0.0 if terminated else network(x).max().item()
            target = reward / reward_moments.sd + settings.GAMMA * next_value
            delta = target - values[action].item()
            keeps_trace = action == greedy_action and lengths[-1] > 0
            for trace, gradient in zip(traces, gradients, strict=True):
                trace.mul_(settings.GAMMA * settings.LAMBDA * keeps_trace).add_(gradient)
            norm = sum(trace.abs().sum().item() for trace in traces)
            bound = max(1, settings.ALPHA * settings.KAPPA * max(abs(delta), 1) * norm)
            for parameter, trace in zip(parameters, traces, strict=True):
                parameter.add_(trace, alpha=settings.ALPHA * delta / bound)
        lengths[-1] += 1
        if terminated or truncated:
            x, reward_trace = normalize(env.reset()[0]), 0.0
            lengths.append(0)
    return lengths
