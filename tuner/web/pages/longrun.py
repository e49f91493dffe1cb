"""Tuning for the long run: conversion factors, the observational estimate and trends."""

from fastapi import APIRouter

router = APIRouter()
